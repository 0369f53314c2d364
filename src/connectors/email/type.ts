import { domainToASCII } from 'node:url';
import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { oneLine } from '../../base/one-line.ts';
import { hostOf } from '../../outbound/allow-list.ts';
import type { Mail } from '../../outbound/smtp.ts';
import { type SmtpServer, sendMail } from '../../outbound/smtp.ts';
import type { Connector } from '../connector.ts';
import type { ConnectorType } from '../destination.ts';
import { hostName, serverUrl } from '../host.ts';
import { mailBody } from './body.ts';

const ADDRESS = /^[^\s<>()[\],;:"@\\]+@[^\s<>()[\],;:"@\\]+$/u;

export const emailAddress = storedText(254).refine(
  (address) => ADDRESS.test(address),
  issueMessage('must be one email address', '须为一个邮箱地址'),
);

const settings = z.object({
  config: z.strictObject({
    host: hostName,
    port: z.int().min(1).max(65_535),
    /** TLS from the first byte. By default, on port 465. */
    secure: z.boolean().optional(),
    from: storedText(320).refine(
      (from) => ADDRESS.test(senderOf(from).address),
      issueMessage('must be an address, or Name <address>', '须为邮箱地址，或“名称 <邮箱地址>”'),
    ),
  }),
  credentials: z.strictObject({ username: storedText(256), password: storedText(1024) }).partial(),
});
type Config = z.output<typeof settings>['config'];
type Credentials = z.output<typeof settings>['credentials'];

/** In two parts, because nodemailer would read a comma, a colon or brackets in the name as syntax. */
function senderOf(from: string): Mail['from'] {
  const [, name = '', address = from] = /^([^\r\n]*)<(.*)>$/.exec(from) ?? [];
  return { name: name.trim().replace(/^"(.*)"$/, '$1'), address: withAsciiDomain(address) };
}

/** Every server takes a domain as punycode. A mailbox has no such form. */
function withAsciiDomain(address: string): string {
  return address.replace(/(?<=@).*\P{ASCII}.*/u, (domain) => domainToASCII(domain) || domain);
}

function urlOf({ host, port }: Config): URL {
  return serverUrl('smtp', host, port);
}

function serverOf({ config, credentials, timeoutMs }: Connector<Config, Credentials>): SmtpServer {
  const auth = credentials.username ? { user: credentials.username, pass: credentials.password ?? '' } : undefined;
  return {
    host: hostOf(urlOf(config)),
    port: config.port,
    secure: config.secure ?? config.port === 465,
    auth,
    timeoutMs,
  };
}

export const emailConnector: ConnectorType<Config, Credentials> = {
  channel: 'email',
  settings,
  addresses: (config) => [{ field: 'config.host', url: urlOf(config) }],
  open: (connector, { guard }) => ({
    check: () => sendMail(guard, serverOf(connector)),

    async tell(message, { operationKey, mayStart }) {
      const from = senderOf(connector.config.from);
      const mail = {
        from,
        to: withAsciiDomain(message.to ?? ''),
        // A mail reader would decode "=?…?=" in a subject, line breaks and all.
        subject: oneLine(message.title).replaceAll('=?', '= ?'),
        ...(await mailBody(message)),
        messageId: `<${operationKey}@${from.address.split('@')[1]}>`,
      };
      return sendMail(guard, serverOf(connector), mail, mayStart);
    },
  }),
};
