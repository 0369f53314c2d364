import { randomBytes } from 'node:crypto';
import type { HeaderMap } from '../outbound/fields.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { maskUrl } from '../secrets/mask.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import type { SubscriptionRow } from './schema.ts';

export type Urls = Pick<SubscriptionRow, 'url' | 'confirmUrl'>;

export interface SubscriptionSecrets {
  /** Undefined if there is no secret, or it cannot be opened. */
  secret: string | undefined;
  /** `headers` and `urls` are undefined only if they cannot be opened. */
  headers: HeaderMap | undefined;
  urls: Urls | undefined;
}

/** A secret that signs until the time `until`, in epoch milliseconds. */
export interface SigningSecret {
  secret: string;
  until: number;
}

export function generateSecret(): string {
  return randomBytes(32).toString('hex');
}

export function openSecrets(row: SubscriptionRow, cipher: Cipher): SubscriptionSecrets {
  const { id, url, confirmUrl } = row;
  return {
    secret: cipher.open(row.secret, aadFor('subscriptions.secret', id)),
    headers: row.headers === null ? {} : cipher.openJson(row.headers, aadFor('subscriptions.headers', id)),
    urls: row.urls === null ? { url, confirmUrl } : cipher.openJson(row.urls, aadFor('subscriptions.urls', id)),
  };
}

export function sealSecrets(
  id: number,
  { secret, headers = {} }: Omit<SubscriptionSecrets, 'urls'>,
  cipher: Cipher,
): Pick<SubscriptionRow, 'secret' | 'headers'> {
  return {
    secret: secret ? cipher.seal(secret, aadFor('subscriptions.secret', id)) : null,
    headers: Object.keys(headers).length > 0 ? cipher.sealJson(headers, aadFor('subscriptions.headers', id)) : null,
  };
}

export function maskSubscriptionUrls({ url, confirmUrl }: Urls): Urls {
  return { url: maskUrl(url), confirmUrl: confirmUrl && maskUrl(confirmUrl) };
}

export function sealUrls(id: number, { url, confirmUrl }: Urls, cipher: Cipher): Urls & Pick<SubscriptionRow, 'urls'> {
  const masked = maskSubscriptionUrls({ url, confirmUrl });
  const hasSecret = masked.url !== url || masked.confirmUrl !== confirmUrl;
  return {
    ...masked,
    urls: hasSecret ? cipher.sealJson({ url, confirmUrl }, aadFor('subscriptions.urls', id)) : null,
  };
}

export function isInGracePeriod({ previousSecretUntil }: SubscriptionRow): boolean {
  return previousSecretUntil !== null && previousSecretUntil > new Date();
}

/** Returns the previous secrets that still sign, the newest first. */
export function openPreviousSecrets(row: SubscriptionRow, cipher: Cipher): SigningSecret[] {
  const stored = cipher.openJson<SigningSecret[]>(row.previousSecret, aadFor('subscriptions.previous_secret', row.id));
  return stored?.filter(({ until }) => until > Date.now()) ?? [];
}

export function sealPreviousSecrets(
  id: number,
  secrets: SigningSecret[],
  cipher: Cipher,
): Pick<SubscriptionRow, 'previousSecret' | 'previousSecretUntil'> {
  if (secrets.length === 0) return { previousSecret: null, previousSecretUntil: null };
  return {
    previousSecret: cipher.sealJson(secrets, aadFor('subscriptions.previous_secret', id)),
    previousSecretUntil: new Date(Math.max(...secrets.map(({ until }) => until))),
  };
}

/**
 * Returns every secret that may sign, the newest first. Returns undefined if the subscription signs but has no usable
 * secret.
 */
export function openSigningSecrets(
  row: SubscriptionRow,
  secret: string | undefined,
  cipher: Cipher,
): SigningSecret[] | undefined {
  if (row.signMode === 'none') return [];
  return secret ? [{ secret, until: Infinity }, ...openPreviousSecrets(row, cipher)] : undefined;
}

/**
 * Returns the secrets that sign at this moment. Call it for each send, since a grace period can end while the list is
 * cached.
 */
export function selectActiveSecrets(secrets: SigningSecret[]): string[] {
  return secrets.filter(({ until }) => until > Date.now()).map(({ secret }) => secret);
}
