import { type Caller, platformCaller } from '../api/caller.ts';
import { AuthUnavailable, BusError, forbidden, messageOf } from '../base/errors.ts';
import { errorFields, type Log } from '../base/log.ts';
import { type Text, text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { findKeyCaller, hashKey } from './keys.ts';
import { findSessionCaller, isSameOrigin, readCookie, SESSION_COOKIE } from './sessions.ts';
import {
  type Claims,
  claimsToCaller,
  createJwtVerifier,
  describeTokenError,
  isTokenRefusal,
  type JwtSettings,
} from './tokens.ts';

/** The host's own check of a bearer token. Return nothing to let the bus try its keys and JWTs. */
export type HostAuthenticate = (token: string) => Claims | null | undefined | Promise<Claims | null | undefined>;

/** Identifies the caller by its bearer token or, without one, by the session cookie in `headers`. */
export type Authenticate = (token: string | undefined, headers: Headers, isRead: boolean) => Promise<Caller>;

/** Gives the user of a token that a source's engine has issued. It throws a 401 if that engine refuses the token. */
export type Identify = (token: string) => Promise<Caller | undefined>;

interface AccessSettings extends JwtSettings {
  adminKey?: string;
  oidcIssuer?: string;
  publicUrl?: string;
}

interface AccessDeps {
  fetch: typeof fetch;
  authenticate?: HostAuthenticate;
  identify: Identify;
  log: Log;
}

export function createAuthenticator(
  db: Queryable,
  settings: AccessSettings,
  { fetch, authenticate, identify, log }: AccessDeps,
): Authenticate {
  const adminHash = settings.adminKey && hashKey(settings.adminKey);
  const verifyJwt = createJwtVerifier({ ...settings, fetch });

  function throwIfUnavailable(error: unknown): void {
    if (!(error instanceof AuthUnavailable)) return;
    log.error({ error: error.message }, 'A token cannot be checked');
    const message = text(
      'Your sign-in cannot be checked just now. Try again shortly.',
      '暂时无法校验登录状态，请稍后重试。',
    );
    throw new BusError(503, 'auth_unavailable', message);
  }

  async function callHostAuthenticate(token: string): Promise<Claims | null | undefined> {
    try {
      return await authenticate?.(token);
    } catch (error) {
      throwIfUnavailable(error);
      // The message goes only to the log. It may name the host's own servers, and the caller is not authenticated.
      // Its causes are left out, since one may quote the token.
      log.warn({ error: messageOf(error) }, "The host's authenticate failed");
      throw unauthorized(text('The host did not accept the token.', '宿主系统未接受该令牌。'));
    }
  }

  async function authenticateToken(token: string): Promise<Caller | undefined> {
    const hostClaims = await callHostAuthenticate(token);
    try {
      const user = !hostClaims && (await identify(token));
      if (user) return user;
      const claims = hostClaims ?? (token.split('.').length === 3 && (await verifyJwt?.(token)));
      return claims ? claimsToCaller(claims) : undefined;
    } catch (error) {
      throwIfUnavailable(error);
      if (!isTokenRefusal(error)) log.warn(errorFields(error), 'Checking a token failed unexpectedly');
      const message = describeTokenError(error);
      throw unauthorized(text(`The token is not valid: ${message.en}`, `令牌无效：${message['zh-CN']}`));
    }
  }

  async function authenticateSession(cookie: string, headers: Headers, isRead: boolean): Promise<Caller> {
    if (!isSameOrigin(headers, isRead, settings.publicUrl)) {
      throw forbidden(
        text("A session works only from the console's own pages.", '登录会话只能在控制台自身的页面中使用。'),
      );
    }
    const caller = await findSessionCaller(db, cookie);
    if (caller) return caller;
    throw unauthorized(text('Your session has ended. Sign in again.', '登录已失效，请重新登录。'));
  }

  return async (token, headers, isRead) => {
    const cookie = !token && settings.oidcIssuer && readCookie(headers, SESSION_COOKIE);
    if (cookie) return authenticateSession(cookie, headers, isRead);
    if (!token) {
      throw unauthorized(
        text(
          'Send an API key or a token as "Authorization: Bearer …".',
          '请通过 “Authorization: Bearer …” 提供 API 密钥或令牌。',
        ),
      );
    }
    // Comparing hashes keeps the time taken from revealing the key.
    if (hashKey(token) === adminHash) return platformCaller('admin key');
    const caller = await (token.startsWith('zbk_') ? findKeyCaller(db, token) : authenticateToken(token));
    if (caller) return caller;
    throw unauthorized(text('The API key or token is unknown or revoked.', 'API 密钥或令牌无效，或已被吊销。'));
  };
}

function unauthorized(message: Text): BusError {
  return new BusError(401, 'unauthorized', message);
}
