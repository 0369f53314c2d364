// Bots, chat apps and SMS providers report failure inside an HTTP 200, so the body decides the outcome.
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, type Outcome, unreadableAnswer } from '../outbound/outcome.ts';

export interface VendorReply {
  ok: boolean;
  code?: string | number;
  message?: string;
  /** The failure affects all of the connector's messages: a rate limit, a quota, an unpaid bill or a revoked key. */
  blocksAll?: boolean;
  retryAfterMs?: number;
  /** The vendor itself does not know whether the message went out. */
  unknown?: boolean;
}

export type ReplyHeaders = Record<string, string | string[] | undefined>;

/** `parseReply` may throw, or return undefined, for a body that it does not understand. */
export function judgeByVendorReply(
  parseReply: (body: string, status: number, headers?: ReplyHeaders) => VendorReply | undefined,
): HttpRequest['judge'] {
  return (status, body, headers?: ReplyHeaders): Partial<Outcome> | undefined => {
    const reply = body === undefined ? undefined : tryOrUndefined(() => parseReply(body, status, headers));
    const errorMessage = `The vendor answered ${reply?.code}: ${reply?.message ?? ''}`;
    const blame = reply?.blocksAll && {
      blamesReceiver: true,
      ...(reply.retryAfterMs && { retryAfterMs: reply.retryAfterMs }),
    };
    const errorCode = `vendor_${reply?.code}`;
    if (reply?.unknown) return { ...failure('unknown', errorCode, errorMessage), blamesReceiver: true };
    // Outside 2xx, the status decides the kind of outcome and the body only adds the cause.
    if (!isSuccess(status)) return reply?.ok === false ? { errorMessage, ...blame } : undefined;
    if (!reply) return unreadableAnswer();
    if (reply.ok) return undefined;
    return { ...failure('refused', errorCode, errorMessage), blamesReceiver: false, ...blame };
  };
}

function tryOrUndefined<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
