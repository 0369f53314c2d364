import { base64url, createRemoteJWKSet, customFetch, jwtVerify } from 'jose';
import { parseExact } from '../json/parse.ts';

export interface JwtSettings {
  jwtSecret?: string;
  jwksUrl?: string;
  jwtIssuer?: string;
  jwtAudience?: string;
  /** Gets the key set. */
  fetch?: typeof fetch;
}

/** Checks a token signed by the host and gives its claims. Undefined when the bus trusts no tokens. */
export function jwtVerifier(settings: JwtSettings): ((token: string) => Promise<unknown>) | undefined {
  const { jwtSecret, jwksUrl, jwtIssuer: issuer, jwtAudience: audience } = settings;
  if (!jwtSecret && !jwksUrl) return undefined;
  const keySet = jwksUrl ? createRemoteJWKSet(new URL(jwksUrl), { [customFetch]: settings.fetch }) : undefined;
  const rules = { issuer, audience, requiredClaims: ['exp'] };

  return async (token) => {
    const { payload } = await (keySet
      ? jwtVerify(token, keySet, rules)
      : jwtVerify(token, Buffer.from(jwtSecret ?? ''), { ...rules, algorithms: ['HS256'] }));
    // Read again exactly: a 64-bit id rounded to a double would be somebody else's.
    const exact = parseExact(Buffer.from(base64url.decode(token.split('.')[1] ?? '')).toString());
    return { ...(exact as object), exp: payload.exp };
  };
}
