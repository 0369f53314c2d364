// Zenith Admin's users: checks the tokens that it gave them, and makes tokens to act as them.

import { decodeJwt, jwtVerify, SignJWT } from 'jose';
import { parseTime } from '../../api/time.ts';
import { HostRefusal } from '../../host/host.ts';
import { failure } from '../../outbound/outcome.ts';
import { type EngineApi, EngineError, orElse, type Query } from '../engine-api.ts';
import type { EngineUser } from '../type.ts';
import type { ZenithAdminSource } from './settings.ts';

const TOKEN_LIFE = '1 minute';
const SUBSCRIPTION_VIEW = 'workflow:event-subscription:view';

/** Zenith Admin has no such permissions, and shows these to whoever may see subscriptions. */
const PART_OF_VIEW = ['workflow:event-subscription:secret', 'workflow:connector:view'] as const;
/** What its subscription page needs of the bus. */
export const PAGE_PERMISSIONS = [
  SUBSCRIPTION_VIEW,
  'workflow:event-subscription:create',
  'workflow:event-subscription:edit',
  'workflow:event-subscription:delete',
  'workflow:event-delivery:view',
  'workflow:event-delivery:retry',
  ...PART_OF_VIEW,
] as const;

export interface Me {
  id: number;
  username: string;
  nickname: string | null;
  tenantId: number | null;
  status: string;
  roles: { code: string }[];
  permissions: string[];
}

/** Every answer has its content under `data`. */
export async function readData<Data>(api: EngineApi, path: string, query?: Query, userToken?: string): Promise<Data> {
  const reply = await api.read<{ data?: Data } | null>(path, query, { userToken });
  if (reply?.data) return reply.data;
  throw new EngineError(failure('notSent', 'unreadable_reply', `GET ${path}: the answer is not that of Zenith Admin`));
}

export function mayDo({ permissions }: Me, permission: string): boolean {
  return permissions.includes('*') || permissions.includes(permission);
}

/** A refresh token, which lasts a month, and a member's token both have a `type`. */
export function isLoginToken(token: string): boolean {
  try {
    const { userId, sub, type, iat, exp } = decodeJwt(token);
    return typeof userId === 'number' && !sub && !type && Boolean(iat && exp);
  } catch {
    return false;
  }
}

export class Users {
  readonly #key: Uint8Array | undefined;

  constructor(
    private readonly source: ZenithAdminSource,
    private readonly api: EngineApi,
  ) {
    const { jwtSecret } = source.credentials;
    this.#key = jwtSecret ? Buffer.from(jwtSecret) : undefined;
  }

  async hasIssued(token: string): Promise<boolean | undefined> {
    // An expired token is still this engine's, which will say so.
    const options = { algorithms: ['HS256'], clockTolerance: Number.MAX_SAFE_INTEGER };
    return this.#key && jwtVerify(token, this.#key, options).then(Boolean, () => false);
  }

  async identify(token: string): Promise<EngineUser | undefined> {
    const { iat = 0, exp = 0 } = decodeJwt(token);
    const me = await this.readMe(token).catch(orElse(undefined, 401, 404));
    if (me?.status !== 'enabled' || (await this.#hasSignedOutSince(token, iat * 1000))) return undefined;
    return {
      id: String(me.id),
      name: me.nickname ?? me.username,
      tenantId: me.tenantId?.toString(),
      permissions: [
        ...PAGE_PERMISSIONS.filter((each) => mayDo(me, each)),
        ...(mayDo(me, SUBSCRIPTION_VIEW) ? PART_OF_VIEW : []),
      ],
      expiresAt: new Date(exp * 1000),
    };
  }

  readMe(token?: string): Promise<Me> {
    return readData(this.api, '/api/auth/me', {}, token);
  }

  /** The engine takes a disabled user's token, so that is checked here. It also believes the token's roles. */
  async actAs(userId: number): Promise<string> {
    const { status, username, tenantId, roles } = await this.readMe(await this.#sign({ userId, roles: [] }));
    if (status !== 'enabled') throw new HostRefusal('该用户已被禁用');
    return this.#sign({ userId, username, tenantId, roles: roles.map(({ code }) => code) });
  }

  /** With a `jti` the engine would list a session, and with an `iat` it would mind a clock that is ahead. */
  #sign(claims: Record<string, unknown>): Promise<string> {
    return new SignJWT(claims)
      .setProtectedHeader({ alg: 'HS256', typ: 'JWT' })
      .setExpirationTime(TOKEN_LIFE)
      .sign(this.#key as Uint8Array);
  }

  /** The engine goes on taking a token after a sign-out, and only logs that, in whole seconds and with no token's id. */
  async #hasSignedOutSince(token: string, issuedAt: number): Promise<boolean> {
    const readLatest = async (eventType?: string): Promise<{ eventType: string; createdAt: string } | undefined> =>
      (await readData<{ list: [] }>(this.api, '/api/auth/my-login-logs', { eventType, pageSize: 1 }, token)).list.at(0);
    const signOut = await readLatest('logout');
    const signedOutAt = (signOut && parseTime(signOut.createdAt, this.source.config.timeZone)?.getTime()) ?? 0;
    return signedOutAt > issuedAt || (signedOutAt === issuedAt && (await readLatest())?.eventType === 'logout');
  }
}
