// What a mail server's refusal means: whether it concerns one mailbox, one mail, or every mail through that server.
import { messageOf } from '../base/errors.ts';
import { badAddressee, failure, type Outcome } from './outcome.ts';

const SHUTTING_DOWN = 421;
const SIGN_IN_FIRST = 530;

/**
 * Servers put off their verdict on the client, its greeting and its sender until RCPT TO, and give it the same reply
 * codes as a bad mailbox. Only the text tells them apart.
 */
const ABOUT_THE_SENDER = new RegExp(
  [
    /\brelay(ing)? (access )?(denied|not (permitted|allowed))|(unable|not permitted) to relay|\brcpthosts\b/,
    /authentication (is )?required|\b(HELO|EHLO|STARTTLS)\b|\bclient host\b/,
    /\bsender (address|verif|rejected|denied)/,
    /\b[45]\.(1\.[78]|4\.5|2\.25\d|7\.(54|57|64))\b/,
    /SubmissionQuotaExceeded|daily .{0,30}(limit|quota)|sending (limit|quota)|frequency limited|MI:S(TC|FQ)/,
  ]
    .map((form) => form.source)
    .join('|'),
  'i',
);

export const TLS_ADVICE =
  "The connector's caCert trusts a private certificate, and its tls (auto, required or off) says whether to use STARTTLS";
const GREETING_ADVICE = "The connector's clientName is the name that it greets with";

/** The fields that nodemailer puts on an error. */
interface Refusal {
  command?: string;
  response?: string;
  responseCode?: number;
}

/** Undefined for an error that is not a reply of the server. */
export function outcomeOfRefusal(error: unknown): Outcome | undefined {
  const { command = '', response = '', responseCode: code = 0 } = error as Refusal;
  if (code < 400) return undefined;
  // A reply quotes the address, which may hold any word.
  const words = response.replace(/[^\s@]{0,64}@\S+/g, '');
  const message = [messageOf(error), adviceFor(`${command} ${words}`)].filter(Boolean).join('. ');
  const refused = { ...failure('refused', `smtp_${code}`, message), responseStatus: code };

  const isOfThisMail = (command === 'RCPT TO' && code !== SHUTTING_DOWN) || (command === 'DATA' && code >= 550);
  if (!isOfThisMail || code === SIGN_IN_FIRST || ABOUT_THE_SENDER.test(words)) {
    return { ...refused, blamesReceiver: true };
  }
  if (command !== 'RCPT TO' || !isAboutMailbox(code, words)) return { ...refused, blamesReceiver: false };
  if (code < 500) return { ...refused, blamesReceiver: false, concernsAddressee: true };
  return { ...refused, ...badAddressee(`smtp_${code}`, message) };
}

/** By the subject of the status code of RFC 3463: 1 is the address, 2 the mailbox, 3 the mail system and 7 a policy. */
function isAboutMailbox(code: number, words: string): boolean {
  const subject = /^\d{3}[ -]#?[45]\.(\d+)\.\d/.exec(words)?.[1];
  if (subject === '1' || subject === '2') return true;
  if (!subject && /denied|blocked|spam|policy|not (allowed|permitted)/i.test(words)) return false;
  return code >= 550 && code <= 553 && subject !== '3' && subject !== '7';
}

function adviceFor(exchange: string): string | undefined {
  if (/\b(HELO|EHLO)\b/i.test(exchange)) return GREETING_ADVICE;
  return /\bSTARTTLS\b/i.test(exchange) ? TLS_ADVICE : undefined;
}
