import { domainToASCII } from 'node:url';
import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { invalidField } from '../../base/errors.ts';
import { countCpuTime } from '../../base/event-loop.ts';
import { oneLine, text } from '../../base/text.ts';
import { hostnameOf } from '../../outbound/allow-list.ts';
import { type Mail, type SmtpServer, sendMail } from '../../outbound/smtp.ts';
import { authoritySetting, buildTlsContext } from '../certificates.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, PASSWORD, PORT, setting, USER_NAME } from '../description.ts';
import type { ConnectorType } from '../destination.ts';
import { buildServerUrl, hostnameField, portField } from '../hostname.ts';
import { buildMailBody } from './body.ts';

const ADDRESS = /^[^\s<>()[\],;:"@\\]+@[^\s<>()[\],;:"@\\]+$/u;

export const emailAddress = storedText(254).refine(
  (address) => ADDRESS.test(address),
  issueMessage('must be one email address', '须为一个邮箱地址'),
);

/** What RFC 5321 allows after EHLO: a domain, or an address in brackets. */
const clientName = storedText(253).refine(
  (name) => /^([a-z\d-]+(\.[a-z\d-]+)*|\[(IPv6:)?[\da-f:.]+\])$/i.test(name),
  issueMessage('must be a host name, such as bus.example.com', '须为主机名，例如 bus.example.com'),
);

const sender = storedText(320).refine(
  (from) => ADDRESS.test(parseSender(from).address),
  issueMessage('must be an address, or Name <address>', '须为邮箱地址，或“名称 <邮箱地址>”'),
);

const section = text('TLS and greeting', 'TLS 与 EHLO 名称');
const IF_OFFERED = text('If the server offers it', '服务器支持时使用');
const settings = {
  host: setting(hostnameField, text('SMTP hostname', 'SMTP 服务器'), { decidesTrust: true }),
  port: setting(portField, PORT, { initial: 465 }),
  from: setting(sender, text('From address', '发件人')),
  username: credential(storedText(256).optional(), USER_NAME),
  password: credential(storedText(1024).optional(), PASSWORD),
  /** The default is true on port 465. */
  secure: setting(z.boolean().optional(), text('TLS from the first byte', '直接使用 TLS'), { isApiOnly: true }),
  tls: setting(z.enum(['auto', 'required', 'off']).nullish(), 'STARTTLS', {
    section,
    decidesTrust: true,
    options: { auto: IF_OFFERED, required: text('Required', '必须使用'), off: text('Off', '不使用') },
    placeholder: IF_OFFERED,
  }),
  clientName: setting(blankAsNull(clientName).optional(), text('Name to greet with (EHLO)', 'EHLO 名称'), {
    section,
    placeholder: text("The From address's domain", '默认为发件人的域名'),
  }),
  caCert: authoritySetting({ section }),
};
type Config = ConfigOf<typeof settings>;
type Credentials = CredentialsOf<typeof settings>;

/** Splits off the name, because nodemailer would read a comma, a colon or brackets in it as address syntax. */
function parseSender(from: string): Mail['from'] {
  const [, name = '', address = from] = /^([^\r\n]*)<(.*)>$/.exec(from) ?? [];
  return { name: name.trim().replace(/^"(.*)"$/, '$1'), address: withAsciiDomain(address) };
}

/** Every server accepts a domain as punycode. The part before the @ has no ASCII form, and is left alone. */
function withAsciiDomain(address: string): string {
  return address.replace(/(?<=@).*\P{ASCII}.*/u, (domain) => domainToASCII(domain) || domain);
}

function domainOf({ address }: Mail['from']): string {
  return address.slice(address.indexOf('@') + 1);
}

function buildSmtpUrl({ host, port }: Config): URL {
  return buildServerUrl('smtp', host, port);
}

function toSmtpServer({ config, credentials, timeoutMs }: Connector<Config, Credentials>): SmtpServer {
  const auth = credentials.username ? { user: credentials.username, pass: credentials.password ?? '' } : undefined;
  return {
    host: hostnameOf(buildSmtpUrl(config)),
    port: config.port,
    secure: config.secure ?? (config.port === 465 && config.tls !== 'off'),
    tls: config.tls ?? 'auto',
    secureContext: countCpuTime(() => buildTlsContext(config.caCert, {})),
    clientName: config.clientName ?? domainOf(parseSender(config.from)),
    auth,
    timeoutMs,
  };
}

export const emailConnector: ConnectorType<Config, Credentials> = {
  name: 'email',
  label: text('Email', '邮件'),
  kind: 'email',
  settings,
  check({ secure, tls }) {
    if (secure && tls === 'off')
      throw invalidField(
        'config.tls',
        text('cannot be off while secure is true', '已选择直接使用 TLS（secure）时不能为 off'),
      );
  },
  addresses: (config) => [{ field: 'config.host', url: buildSmtpUrl(config) }],

  open(connector, { guard }) {
    const server = toSmtpServer(connector);
    return {
      check: () => sendMail(guard, server),

      async sendMessage(message, { operationKey, mayStart }) {
        const from = parseSender(connector.config.from);
        const mail = {
          from,
          to: withAsciiDomain(message.to ?? ''),
          // A mail reader would decode "=?…?=" in a subject, line breaks and all.
          subject: oneLine(message.title).replaceAll('=?', '= ?'),
          ...(await buildMailBody(message)),
          messageId: `<${operationKey}@${domainOf(from)}>`,
        };
        return sendMail(guard, server, mail, mayStart);
      },
    };
  },
};
