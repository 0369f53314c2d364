// What the rest of the bus needs to know about a chat app: valid ids, limits per person, and button callbacks.
import { hash, timingSafeEqual } from 'node:crypto';
import { storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { BusError } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Connector } from '../connector.ts';

export interface ChatRules<Config = unknown, Credentials = unknown> {
  isOnePerson(chatId: string): boolean;
  idsIgnoreCase?: boolean;
  /** How many messages one person may be sent. */
  perPerson: { max: number; windowMs: number }[];
  /** How long the vendor drops repeats of a message. */
  deduplicatesForMs?: number;
  /** A receipt allows only one update, and each press brings a new receipt. */
  updatesOnce?: boolean;
  /** How long after its send a card's buttons work. */
  buttonsLastMs?: number;
  /**
   * Throws a 401 unless the request is recent and signed by the vendor. For a callback that is not a button press,
   * returns the response to send.
   */
  readCallback?(request: CallbackRequest, connector: Connector<Config, Credentials>): Promise<Press | Response>;
}

export interface CallbackRequest {
  headers: Headers;
  query: URLSearchParams;
  body: string;
}

export interface Press {
  /** Stays the same when the vendor retries the callback. */
  id: string;
  /** The key that the card was sent with. */
  key: string;
  chatId: string;
  choice: 'approve' | 'reject';
  comment?: string;
  receipt?: string;
  /** Builds the response to the vendor, which may show `toast` to the person. */
  answer(toast: string): Response;
}

export const BUTTONS = { approve: text('Approve', '同意'), reject: text('Reject', '驳回') };
export const COMMENT_LABEL = text('Comment (needed to reject)', '审批意见（驳回时必填）');
export const MAX_COMMENT_LENGTH = 1_000;

export function parseChoice(written: unknown): Press['choice'] | undefined {
  return written === 'approve' || written === 'reject' ? written : undefined;
}

/** Lists, `@all`, Slack's `#channel` and Feishu's groups. */
const SEVERAL_PEOPLE = /[\s|,;，；、]|^[@#!<]|^oc_[\da-f]{32}$/i;
export const NOT_ONE_PERSON = text(
  "must be one person's id, not a list, a group or everybody",
  '须为一个人的账号，不能是多人、群组或全员',
);

export function mayBeOnePerson(id: string): boolean {
  return id !== '' && !SEVERAL_PEOPLE.test(id);
}

export const chatId = storedText(128).refine(mayBeOnePerson, issueMessage(NOT_ONE_PERSON.en, NOT_ONE_PERSON['zh-CN']));

const MAX_AGE_MS = 5 * 60 * 1000;

export function badSignatureError(): BusError {
  const reason = text("This is not signed with the connector's credentials.", '签名与连接器的凭据不符。');
  return new BusError(401, 'bad_signature', reason);
}

export function checkSignature(given: unknown, expected: string): void {
  const digest = (value: unknown): Buffer => hash('sha256', String(value), 'buffer');
  if (!timingSafeEqual(digest(given), digest(expected))) throw badSignatureError();
}

export function checkTimestamp(sentAtMs: number): void {
  if (Math.abs(Date.now() - sentAtMs) <= MAX_AGE_MS) return;
  const reason = text(
    "Its timestamp is over five minutes from this server's clock.",
    '时间戳与本机时间相差超过五分钟。',
  );
  throw new BusError(401, 'stale_timestamp', reason);
}
