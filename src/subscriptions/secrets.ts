import { randomBytes } from 'node:crypto';
import type { HeaderMap } from '../outbound/fields.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { placeOf } from '../secrets/places.ts';
import type { SubscriptionRow } from './schema.ts';

export interface SubscriptionSecrets {
  /** Undefined when there is none, or it does not decrypt. */
  secret: string | undefined;
  /** Undefined only when they do not decrypt. */
  headers: HeaderMap | undefined;
}

export function newSecret(): string {
  return randomBytes(32).toString('hex');
}

export function openSecrets(row: SubscriptionRow, cipher: Cipher): SubscriptionSecrets {
  return {
    secret: cipher.open(row.secret, placeOf('subscriptions.secret', row.id)),
    headers: row.headers === null ? {} : cipher.openJson(row.headers, placeOf('subscriptions.headers', row.id)),
  };
}

export function sealSecrets(
  id: number,
  { secret, headers = {} }: SubscriptionSecrets,
  cipher: Cipher,
): Pick<SubscriptionRow, 'secret' | 'headers'> {
  return {
    secret: secret ? cipher.seal(secret, placeOf('subscriptions.secret', id)) : null,
    headers: Object.keys(headers).length > 0 ? cipher.sealJson(headers, placeOf('subscriptions.headers', id)) : null,
  };
}

export function isRotating({ previousSecretUntil }: SubscriptionRow): boolean {
  return previousSecretUntil !== null && previousSecretUntil > new Date();
}

export function previousSecretPlace(id: number): string {
  return placeOf('subscriptions.previous_secret', id);
}

/** Every secret that may sign, the newest first. Undefined when there should be one and is not. */
export function signingSecrets(row: SubscriptionRow, secret: string | undefined, cipher: Cipher): string[] | undefined {
  if (row.signMode === 'none') return [];
  const previous = isRotating(row) && cipher.open(row.previousSecret, previousSecretPlace(row.id));
  return secret ? [secret, ...(previous ? [previous] : [])] : undefined;
}

/** Those of them that still do: a rotated secret's grace ends by the clock. */
export function signingNow(row: SubscriptionRow, secrets: string[]): string[] {
  return secrets.length > 1 && !isRotating(row) ? secrets.slice(0, 1) : secrets;
}
