import { isIP } from 'node:net';
import { Readable } from 'node:stream';
import type { SecureContext } from 'node:tls';
import { codeOf, messageOf } from '../base/errors.ts';
import { withDeadline } from '../base/time.ts';
import { scrub } from '../secrets/mask.ts';
import { type Guard, isPublicAddress } from './guard.ts';
import { badAddressee, failure, LeaseLost, type Outcome, outcomeOfError, SendError } from './outcome.ts';
import { outcomeOfRefusal, TLS_ADVICE } from './smtp-replies.ts';

const NOT_ASCII = /\P{ASCII}/u;

class CannotSend extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome.errorMessage);
  }
}

export interface SmtpServer {
  host: string;
  port: number;
  /** TLS from the first byte. Otherwise `tls` says whether to use STARTTLS. */
  secure: boolean;
  tls: 'auto' | 'required' | 'off';
  secureContext?: SecureContext;
  /** The name to greet with. */
  clientName: string;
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
          if (started || outcomeOfVerdict(error)) throw error;
        }
      }
      return smtpSession(server, addresses.at(-1) ?? '', mail, start, signal);
    });
    outcome = { kind: 'delivered', blamesReceiver: false, responseBody };
  } catch (error) {
    outcome = outcomeOfVerdict(error) ?? outcomeOfError(error, started);
  }
  outcome.errorMessage &&= scrub(outcome.errorMessage, [server.auth?.pass ?? '']);
  return { ...outcome, requestUrl: `smtp://${server.host}:${server.port}` };
}

/** For a failure that another of the server's addresses would give too. */
function outcomeOfVerdict(error: unknown): Outcome | undefined {
  return error instanceof CannotSend ? error.outcome : outcomeOfRefusal(error);
}

/** A password never crosses the internet in the clear, even if the offer of STARTTLS has been stripped. */
export function chooseStartTls(
  { tls, auth }: Pick<SmtpServer, 'tls' | 'auth'>,
  address: string,
): { requireTLS: boolean; ignoreTLS: boolean } {
  const exposesPassword = auth !== undefined && isPublicAddress(address);
  if (exposesPassword && tls === 'off') {
    const reason = 'Not sent: tls is off, and a password never goes to a public address without TLS';
    throw new CannotSend(failure('permanent', 'tls_needed', reason));
  }
  return { requireTLS: exposesPassword || tls === 'required', ignoreTLS: tls === 'off' };
}

/** For a server that does not offer SMTPUTF8. */
function refuseNonAscii({ from, to }: Mail): CannotSend | undefined {
  const reason = (mailbox: string): string =>
    `Not sent: the mailbox ${mailbox} is not ASCII, and this server does not offer SMTPUTF8`;
  if (NOT_ASCII.test(from.address))
    return new CannotSend(failure('permanent', 'smtputf8_needed', reason(from.address)));
  return NOT_ASCII.test(to) ? new CannotSend(badAddressee('smtputf8_needed', reason(to))) : undefined;
}

/**
 * One connection.
 * `start` is called when the server asks for the message itself; until then nothing can take effect.
 */
async function smtpSession(
  { host, port, secure, tls, secureContext, clientName, auth, timeoutMs }: SmtpServer,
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
    name: clientName,
    tls: { secureContext },
    ...chooseStartTls({ tls, auth }, address),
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
      connection.on('error', (error) => {
        // nodemailer replaces the code of a TLS error. What is left to know it by is that no system call failed.
        const isOfFirstHandshake =
          secure && !connection.lastServerResponse && codeOf(error) === 'ESOCKET' && !('syscall' in error);
        const hasTlsFailed = (connection.upgrading || isOfFirstHandshake) && !outcomeOfRefusal(error);
        reject(
          hasTlsFailed ? new SendError('tls_failed', `TLS failed: ${messageOf(error).trim()}. ${TLS_ADVICE}`) : error,
        );
      });
      const signedIn = (): void => (composed ? send(composed.getEnvelope()) : resolve(''));
      const greeted = (): void => {
        const offersUtf8 = /^250[ -]SMTPUTF8\b/im.test(String(connection.lastServerResponse));
        const refusal = mail && !offersUtf8 && refuseNonAscii(mail);
        if (refusal) reject(refusal);
        else if (auth) connection.login(auth, unlessFailed(signedIn));
        else signedIn();
      };
      connection.connect(unlessFailed(greeted));
    });
  } finally {
    connection.close();
  }
}
