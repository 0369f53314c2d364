import { createHmac, randomUUID, timingSafeEqual } from 'node:crypto';
import type { WorkflowEvent } from './events/schema.ts';

export type { WorkflowEvent };

export interface VerifyOptions {
  /** The request body exactly as it arrived. Parsed and serialised again, it will not match. */
  body: string | Uint8Array;
  /** The `X-Zenith-Signature` header. */
  header: string | string[] | null | undefined;
  secret: string;
  /** How far the signature's time may be from this machine's clock. */
  toleranceSec?: number;
  /** Gives a decimal that a JavaScript number would round as a string, with all its digits. */
  exactDecimals?: boolean;
}

export class SignatureError extends Error {
  override readonly name = 'SignatureError';

  constructor(
    readonly code: 'missing_header' | 'malformed_header' | 'mismatch' | 'expired',
    message: string,
  ) {
    super(message);
  }
}

/**
 * Checks that a delivery came from the bus and is recent, and gives its event. An integer beyond 2^53 is a bigint.
 * For a subscription with a template it gives that body instead, which for XML or a form is the text.
 *
 * ```ts
 * const event = verifySignature({ body, header: request.headers['x-zenith-signature'], secret });
 * ```
 *
 * @throws {SignatureError} with a `code` and a message that name the cause.
 */
export function verifySignature(options: VerifyOptions): WorkflowEvent {
  const { body, header, secret, toleranceSec = 300, exactDecimals = false } = options;
  if (!secret) throw new TypeError('secret is empty. Pass the secret of the subscription.');
  if (typeof body !== 'string' && !(body instanceof Uint8Array)) {
    throw new TypeError('body must be the raw request body, as a string or bytes, before any JSON parser.');
  }
  if (!header) throw new SignatureError('missing_header', 'The request has no X-Zenith-Signature header.');

  const parts = String(header)
    .split(',')
    .map((part) => part.trim());
  const time = parts.find((part) => /^t=\d+$/.test(part))?.slice(2);
  const signatures = parts
    .filter((part) => /^v1=[\da-f]{64}$/i.test(part))
    .map((part) => Buffer.from(part.slice(3), 'hex'));
  if (!time || signatures.length === 0) {
    throw new SignatureError('malformed_header', 'X-Zenith-Signature is not of the form t=<seconds>,v1=<hex>.');
  }

  const expected = createHmac('sha256', secret).update(`${time}.`).update(body).digest();
  if (!signatures.some((signature) => timingSafeEqual(signature, expected))) {
    throw new SignatureError('mismatch', 'The signature does not match: the secret is wrong or the body was changed.');
  }
  const driftSec = Math.abs(Math.floor(Date.now() / 1000) - Number(time));
  if (!(driftSec <= toleranceSec)) {
    throw new SignatureError(
      'expired',
      `The signature's timestamp is ${driftSec} s from this clock; the tolerance is ${toleranceSec} s.`,
    );
  }
  const text = Buffer.from(body).toString();
  return /^(<|[\w*.%+-]*=)/.test(text) ? (text as never) : parseEvent(text, exactDecimals);
}

/** Strings are matched too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** `JSON.parse` would round a 64-bit id to somebody else's, so such an integer passes it in a marked object. */
function parseEvent(json: string, exactDecimals: boolean): WorkflowEvent {
  const mark = randomUUID();
  const marked = json.replace(STRING_OR_NUMBER, (token) => {
    const [, whole] = /^(-?\d+)(\.0+)?$/.exec(token) ?? [];
    if (whole) return Number.isSafeInteger(Number(whole)) ? token : `{"${mark}":"${whole}"}`;
    return exactDecimals && !token.startsWith('"') && wouldRound(token) ? `"${token}"` : token;
  });
  return JSON.parse(marked, (_key, value) => (value?.[mark] ? BigInt(value[mark]) : value));
}

function wouldRound(decimal: string): boolean {
  return significantDigits(decimal) !== significantDigits(String(Number(decimal)));
}

function significantDigits(decimal: string): string | undefined {
  return /[1-9](\d*[1-9])?/.exec(decimal.replace(/\.|e.*/gi, ''))?.[0];
}
