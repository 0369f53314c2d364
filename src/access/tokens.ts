// The host's tokens: verifies a JWT, and turns claims into a caller.

import { base64url, createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { z } from 'zod';
import { type Caller, NO_TENANT } from '../api/caller.ts';
import { hostId } from '../api/host-id.ts';
import { validate } from '../api/validate.ts';
import { AuthUnavailable, BusError, messageOf } from '../base/errors.ts';
import { oneLine, type Text, text } from '../base/text.ts';
import { parseExact } from '../json/parse.ts';

const claimsSchema = z.object({
  sub: hostId.nullish(),
  name: z.string().nullish().catch(null),
  tenantId: hostId.nullish(),
  permissions: z.array(z.string()).nullish(),
  platform: z.boolean().nullish(),
  exp: z.number().optional(),
});

/** The host's description of a caller, from a JWT or from the library's `authenticate`. */
export type Claims = z.input<typeof claimsSchema>;

export function formatUserName(userId: string, name: string): string {
  return name ? `user ${userId} (${name})` : `user ${userId}`;
}

export function claimsToCaller(unchecked: unknown): Caller {
  const { sub, name, tenantId, permissions, platform, exp } = validate(claimsSchema, unchecked);
  return {
    name: sub ? formatUserName(sub, oneLine(name ?? '', 64)) : 'host token',
    platform: platform === true,
    tenantId: tenantId ?? NO_TENANT,
    // A token that omits its tenant by mistake must not be able to manage the platform's own rows.
    permissions: platform || tenantId ? (permissions ?? []) : [],
    userId: sub ?? undefined,
    expiresAt: exp === undefined ? undefined : new Date(exp * 1000),
  };
}

/** The host's clock may be a little ahead of ours. */
const NOT_BEFORE_TOLERANCE_SEC = 30;

export interface JwtSettings {
  jwtSecret?: string;
  jwksUrl?: string;
  jwtIssuer?: string;
  jwtAudience?: string;
  /** Used to download the key set. */
  fetch?: typeof fetch;
}

/** Returns a function that verifies a host's token and returns its claims, or undefined if JWTs are not configured. */
export function createJwtVerifier(settings: JwtSettings): ((token: string) => Promise<unknown>) | undefined {
  const { jwtSecret, jwksUrl, jwtIssuer: issuer, jwtAudience: audience } = settings;
  if (!jwtSecret && !jwksUrl) return undefined;
  const keySet = jwksUrl ? createKeyResolver(jwksUrl, settings.fetch) : undefined;
  const verifyOptions = { issuer, audience, requiredClaims: ['exp'], clockTolerance: NOT_BEFORE_TOLERANCE_SEC };

  return async (token) => {
    const { payload } = await (keySet
      ? jwtVerify(token, keySet, verifyOptions)
      : jwtVerify(token, Buffer.from(jwtSecret ?? ''), { ...verifyOptions, algorithms: ['HS256'] }));
    // jose applies the tolerance to `exp` too, but an expired token must be refused at once.
    if ((payload.exp ?? 0) * 1000 <= Date.now()) throw new errors.JWTExpired('expired', payload);
    // The payload is parsed again exactly, because a 64-bit id rounded to a double would be another user's.
    const exact = parseExact(Buffer.from(base64url.decode(token.split('.')[1] ?? '')).toString());
    return { ...(exact as object), exp: payload.exp };
  };
}

function createKeyResolver(url: string, fetch: JwtSettings['fetch']): JWTVerifyGetKey {
  const find = createRemoteJWKSet(new URL(url), { [customFetch]: fetch });
  const tokenErrors = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];
  return (header, token) =>
    find(header, token).catch((error) => {
      if (tokenErrors.some((type) => error instanceof type)) throw error;
      throw new AuthUnavailable(`The key set cannot be read: ${messageOf(error.cause ?? error)}`, { cause: error });
    });
}

/** Whether the error is about the token or its claims. Any other error may be a bug of ours. */
export function isTokenRefusal(error: unknown): boolean {
  return error instanceof BusError || error instanceof errors.JOSEError;
}

export function describeTokenError(error: unknown): Text {
  if (error instanceof BusError) return error.text;
  if (error instanceof errors.JWTExpired) return text('it has expired', '已过期');
  if (error instanceof errors.JWTClaimValidationFailed) {
    if (error.reason === 'missing') return text(`it has no ${error.claim} claim`, `缺少 ${error.claim} 声明`);
    if (error.claim === 'nbf') return text('its time has not come yet', '尚未生效');
    return text(`its ${error.claim} claim is not the one that is expected`, `${error.claim} 声明与配置不符`);
  }
  if (error instanceof errors.JWSInvalid || error instanceof errors.JWTInvalid)
    return text('it is not a whole JWT', '不是完整的 JWT');
  if (error instanceof errors.JOSEAlgNotAllowed || error instanceof errors.JOSENotSupported) {
    return text(
      "its algorithm does not fit: a JWT secret takes HS256, and a JWKS URL takes a key pair's, such as RS256",
      '签名算法不匹配：JWT 密钥只接受 HS256，JWKS 地址只接受 RS256 等非对称算法',
    );
  }
  return text('its signature is not by a key that this service trusts', '签名不是由受信任的密钥生成的');
}
