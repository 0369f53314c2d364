import { isIP } from 'node:net';
import { Readable } from 'node:stream';
import { messageOf } from '../base/errors.ts';
import { withDeadline } from '../base/time.ts';
import { scrub } from '../secrets/mask.ts';
import { type Guard, isPublicAddress } from './guard.ts';
import { failure, LeaseLost, type Outcome, outcomeOfError } from './outcome.ts';

const SHUTTING_DOWN = 421;
const SIGN_IN_FIRST = 530;
/** Servers use the same reply codes for a sender that may not relay, or is over its quota, so match the text. */
const ABOUT_THE_SENDER =
  /\brelay(ing)? (access )?(denied|not (permitted|allowed))|(unable|not permitted) to relay|authentication (is )?required|\b5\.(4\.5|2\.25\d|7\.(54|57|64))\b|SubmissionQuotaExceeded|daily .{0,30}(limit|quota)|sending (limit|quota)|frequency limited|MI:S(TC|FQ)/i;
const NOT_ASCII = /\P{ASCII}/u;

class NeedsUtf8 extends Error {}

export interface SmtpServer {
  host: string;
  port: number;
  secure: boolean;
  auth?: { user: string; pass: string };
  timeoutMs: number;
}

export interface Mail {
  from: { name: string; address: string };
  to: string;
  subject: string;
  text: string;
  html: string;
  messageId: string;
}

/** The only way out over SMTP. Without a mail it only connects and signs in. */
export async function sendMail(
  guard: Guard,
  server: SmtpServer,
  mail?: Mail,
  mayStart?: () => boolean,
): Promise<Outcome> {
  let started = false;
  const start = (): void => {
    if (mayStart?.() === false) throw new LeaseLost();
    started = true;
  };

  let outcome: Outcome;
  try {
    const responseBody = await withDeadline(server.timeoutMs, async (signal) => {
      const addresses = (await guard.resolve(server.host, server.port)).map(({ address }) => address);
      const withShorterTimeout = { ...server, timeoutMs: server.timeoutMs / addresses.length / 2 };
      for (const address of addresses.slice(0, -1)) {
        try {
          return await smtpSession(withShorterTimeout, address, mail, start, signal);
        } catch (error) {
          if (started || outcomeOfRefusal(error)) throw error;
        }
      }
      return smtpSession(server, addresses.at(-1) ?? '', mail, start, signal);
    });
    outcome = { kind: 'delivered', blamesReceiver: false, responseBody };
  } catch (error) {
    outcome = outcomeOfRefusal(error) ?? outcomeOfError(error, started);
  }
  outcome.errorMessage &&= scrub(outcome.errorMessage, [server.auth?.pass ?? '']);
  return { ...outcome, requestUrl: `smtp://${server.host}:${server.port}` };
}

function outcomeOfRefusal(error: unknown): Outcome | undefined {
  if (error instanceof NeedsUtf8) return failure('permanent', 'smtputf8_needed', `Not sent: ${error.message}`);
  const code = replyCodeOf(error);
  if (!code) return undefined;
  // A refused recipient or content concerns one mail. A refusal at an earlier step would hit every mail.
  const { command } = error as { command?: string };
  const isOfThisMail = (command === 'RCPT TO' && code !== SHUTTING_DOWN) || (command === 'DATA' && code >= 550);
  const isMailSpecific = isOfThisMail && code !== SIGN_IN_FIRST && !ABOUT_THE_SENDER.test(messageOf(error));
  return {
    ...failure('refused', `smtp_${code}`, messageOf(error)),
    blamesReceiver: !isMailSpecific,
    responseStatus: code,
  };
}

function replyCodeOf(error: unknown): number | undefined {
  const { responseCode } = error as { responseCode?: number };
  return responseCode && responseCode >= 400 ? responseCode : undefined;
}

/**
 * One connection.
 * `start` is called when the server asks for the message itself; until then nothing can take effect.
 */
async function smtpSession(
  { host, port, secure, auth, timeoutMs }: SmtpServer,
  address: string,
  mail: Mail | undefined,
  start: () => void,
  signal: AbortSignal,
): Promise<string> {
  const [{ default: SMTPConnection }, { default: MailComposer }] = await Promise.all([
    import('nodemailer/lib/smtp-connection'),
    import('nodemailer/lib/mail-composer'),
  ]);
  const composed = mail && new MailComposer(mail).compile();
  const bytes = await composed?.build();
  signal.throwIfAborted();

  const connection = new SMTPConnection({
    host: address,
    servername: isIP(host) ? undefined : host,
    port,
    secure,
    // A password never crosses the internet in the clear, even if the offer of STARTTLS has been stripped.
    requireTLS: auth !== undefined && isPublicAddress(address),
    // An address that hangs must leave time for the next.
    connectionTimeout: timeoutMs,
    greetingTimeout: timeoutMs,
    socketCloseTimeout: 0,
  });
  try {
    return await new Promise<string>((resolve, reject) => {
      const unlessFailed = (next: () => void) => (error?: Error | null) => (error ? reject(error) : next());
      const send = (envelope: Parameters<typeof connection.send>[0]): void => {
        const message = Readable.from(
          (function* () {
            start();
            yield bytes;
          })(),
        );
        connection.send(envelope, message, (error, info) => (error ? reject(error) : resolve(info?.response ?? '')));
      };
      signal.addEventListener('abort', () => reject(signal.reason));
      connection.on('error', reject);
      const signedIn = (): void => (composed ? send(composed.getEnvelope()) : resolve(''));
      const greeted = (): void => {
        const nonAscii = [mail?.from.address, mail?.to].find((address = '') => NOT_ASCII.test(address));
        if (nonAscii && !/^250[ -]SMTPUTF8\b/im.test(String(connection.lastServerResponse))) {
          reject(new NeedsUtf8(`the mailbox ${nonAscii} is not ASCII, and this server does not offer SMTPUTF8`));
        } else if (auth) connection.login(auth, unlessFailed(signedIn));
        else signedIn();
      };
      connection.connect(unlessFailed(greeted));
    });
  } finally {
    connection.close();
  }
}
