// The client credentials grant of RFC 6749, section 4.4.
import { LRUCache } from 'lru-cache';
import { oneLine } from '../../base/text.ts';
import { steadyNow } from '../../base/time.ts';
import { parseOrUndefined } from '../../json/parse.ts';
import { isRecord, toText } from '../../json/raw.ts';
import type { HttpClient } from '../../outbound/http.ts';
import { failure, isSuccess, type Outcome } from '../../outbound/outcome.ts';
import { scrub } from '../../secrets/mask.ts';
import type { Target } from '../destination.ts';
import { type Token, TokenCache, type TokenResult } from '../token-cache.ts';
import type { HttpConnector } from './settings.ts';

/** Used if the token server gives no `expires_in`. A 401 drops the token sooner. */
const DEFAULT_LIFETIME_SEC = 3_600;
const MAX_REMEMBERED = 10_000;
const TENANT_RENEWAL_MS = 60_000;

/**
 * Returns a function that makes a target use the connector's current token. `open` makes a target for one token, and
 * `sharedWith` is as in `TargetSettings`.
 */
export function createTokenWrapper(
  http: HttpClient,
  connector: HttpConnector,
): (open: (token: string) => Target, sharedWith?: string) => Target {
  const tokens = new TokenCache(() => requestToken(http, connector));
  const bounded = { maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 };
  /** Operation keys whose last attempt got a 401. If a new token gets one too, the token is not the cause. */
  const refused = new LRUCache<string, true>(bounded);
  /** By the tenant whose 401 caused it. */
  const renewals = new LRUCache<string, { at: number; ended: Promise<unknown> }>(bounded);

  /**
   * A 401 to a tenant may mean a revoked token, or only that its path is wrong. So each tenant may cause one renewal a
   * minute, and the others keep the old token until that has succeeded.
   */
  async function renewFor(tenantId: string): Promise<void> {
    let renewal = renewals.get(tenantId);
    if (!renewal || steadyNow() >= renewal.at + TENANT_RENEWAL_MS) {
      renewal = { at: steadyNow(), ended: tokens.renew() };
      renewals.set(tenantId, renewal);
    }
    await renewal.ended;
  }

  return (open, sharedWith) => {
    let latest: { token: Token; target: Target } | undefined;
    async function use(work: (target: Target) => Promise<Outcome>): Promise<Outcome> {
      const token = await tokens.get();
      if (!('value' in token)) return token;
      if (latest?.token !== token) latest = { token, target: open(token.value) };
      const outcome = await work(latest.target);
      if (outcome.responseStatus !== 401) return outcome;
      if (sharedWith === undefined) tokens.drop(token);
      else if (tokens.isCurrent(token)) await renewFor(sharedWith);
      return { ...outcome, retryAtOnce: !tokens.isCurrent(token) };
    }
    return {
      async send(request) {
        const outcome = await use((target) => target.send(request));
        const key = request.headers?.['X-Idempotency-Key'] ?? '';
        if (refused.delete(key)) outcome.retryAtOnce = false;
        if (outcome.responseStatus === 401) refused.set(key, true);
        return outcome;
      },
      probe: (timeoutMs) => use((target) => target.probe(timeoutMs)),
    };
  };
}

async function requestToken(http: HttpClient, { config, credentials, timeoutMs }: HttpConnector): Promise<TokenResult> {
  const [clientId, clientSecret] = [config.clientId ?? '', credentials.clientSecret ?? ''];
  const isInBody = config.clientAuth === 'body';
  const basic = Buffer.from(`${formEncode(clientId)}:${formEncode(clientSecret)}`).toString('base64');
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    ...(config.scope && { scope: config.scope }),
    ...(config.audience && { audience: config.audience }),
    ...(config.resource && { resource: config.resource }),
    ...(isInBody && { client_id: clientId, client_secret: clientSecret }),
  });
  let reply: Record<string, unknown> = {};
  const {
    kind,
    errorCode,
    errorMessage = '',
    responseStatus,
    retryAfterMs,
    requestUrl,
  } = await http.send({
    url: new URL(config.tokenUrl ?? ''),
    method: 'POST',
    headers: {
      'Content-Type': 'application/x-www-form-urlencoded',
      Accept: 'application/json',
      ...(!isInBody && { Authorization: `Basic ${basic}` }),
    },
    body: form.toString(),
    timeoutMs,
    judge(_status, body = '') {
      const parsed = parseOrUndefined(body);
      if (isRecord(parsed)) reply = parsed;
      return undefined;
    },
  });
  if (kind === 'permanent') return { kind, errorCode, errorMessage, requestUrl };

  const { access_token: value, expires_in: expiresIn, error, error_description: description } = reply;
  if (isSuccess(responseStatus ?? 0) && typeof value === 'string' && /^[!-~]+$/.test(value)) {
    return { value, lifetimeMs: (Number(toText(expiresIn)) || DEFAULT_LIFETIME_SEC) * 1000 };
  }
  // The rest of the response stays out of the record, because it may hold a token under another name.
  const detail = [error, description].map(toText).filter(Boolean).join(': ') || 'with no usable access_token';
  const reason = responseStatus
    ? `the token server answered HTTP ${responseStatus} ${oneLine(scrub(detail, [clientSecret, formEncode(clientSecret), basic]), 300)}`
    : `the token server did not answer (${errorMessage.replace(/^.*?: /, '')})`;
  // Some servers take the secret in only one of the two places, and some do not decode it in a Basic header.
  const isClientRefused = responseStatus === 401 || error === 'invalid_client' || error === 'invalid_request';
  const advice = isClientRefused
    ? `. If the id and the secret are right, set clientAuth to ${isInBody ? 'basic' : 'body'}`
    : '';
  return {
    ...failure('notSent', 'no_token', `Not sent: ${reason}${advice}`),
    blamesReceiver: true,
    retryAfterMs,
    requestUrl,
  };
}

/** Section 2.3.1 requires this encoding of the id and secret before Basic authentication. */
function formEncode(value: string): string {
  return new URLSearchParams({ '': value }).toString().slice(1);
}
