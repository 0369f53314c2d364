// Sessions of people who have signed in, and the cookies that carry them. Permissions are read from a session's roles
// at each request, so a change to a role takes effect at once.

import { hash, randomBytes } from 'node:crypto';
import { parse, serialize } from 'hono/utils/cookie';
import { type Caller, NO_TENANT } from '../api/caller.ts';
import { unique } from '../base/collections.ts';
import type { Database, Queryable } from '../db/database.ts';
import { sql, values } from '../db/sql.ts';
import { audit } from './audit.ts';
import type { Role } from './roles.ts';
import { formatUserName } from './tokens.ts';

export const SESSION_SEC = 12 * 60 * 60;

export interface Person {
  userId: string;
  name: string;
  groups: string[];
}

interface SessionRow extends Omit<Person, 'groups'> {
  sha256: string;
  tenantId: string;
  expiresAt: Date;
}

/** A session is live until it expires or loses its last role in its tenant. The row must have the alias `session`. */
const IS_LIVE = sql`expires_at > now() and exists (
  select from zenith_bus.roles where id = any (role_ids) and tenant_id = session.tenant_id)`;

/** Returns the cookie's value, or undefined for a person who has no role. */
export function startSession(db: Database, { groups, ...person }: Person): Promise<string | undefined> {
  return db.transaction(async (tx) => {
    // The platform's tenant id is empty and sorts first, so a person with a platform role starts there. The share lock
    // makes a change of a role's group wait for this session, which it must then take the role from.
    const roles = await tx.query<Role>(
      sql`select * from zenith_bus.roles where "group" = any (${groups}) order by tenant_id collate "C" for share`,
    );
    if (!roles[0]) return undefined;
    const token = randomBytes(32).toString('base64url');
    const session = {
      ...person,
      sha256: hash('sha256', token),
      tenantId: roles[0].tenantId,
      expiresAt: new Date(Date.now() + SESSION_SEC * 1000),
    };
    await tx.query(sql`insert into zenith_bus.sessions ${values({ ...session, roleIds: roles.map(({ id }) => id) })}`);
    await audit(tx, toCaller(session, roles), 'session.start', { id: person.userId, tenantId: session.tenantId });
    return token;
  });
}

export async function findSessionCaller(db: Queryable, token: string): Promise<Caller | undefined> {
  const rows = await db.query<SessionRow & { roleTenantId: string; permissions: Role['permissions'] }>(sql`
    select sha256, session.tenant_id, user_id, name, expires_at, role.tenant_id as role_tenant_id, permissions
    from zenith_bus.sessions session join zenith_bus.roles role on role.id = any (role_ids)
    where sha256 = ${hash('sha256', token)} and ${IS_LIVE}
    order by role.tenant_id collate "C"`);
  const roles = rows.map(({ roleTenantId, permissions }) => ({ tenantId: roleTenantId, permissions }));
  return rows[0] && toCaller(rows[0], roles);
}

function toCaller(session: SessionRow, roles: Pick<Role, 'tenantId' | 'permissions'>[]): Caller {
  const { sha256, tenantId, userId, name, expiresAt } = session;
  const permissions = unique(roles.flatMap((role) => (role.tenantId === tenantId ? role.permissions : [])));
  return {
    name: formatUserName(userId, name),
    // Some routes require only a platform caller. A person who has just an inbox must not reach them.
    platform: tenantId === NO_TENANT && permissions.length > 0,
    tenantId,
    permissions,
    userId,
    expiresAt,
    session: { sha256, tenantIds: unique(roles.map((role) => role.tenantId)) },
  };
}

/** Returns the callers whose session has ended, or has switched to another tenant. */
export async function findEndedSessions(db: Queryable, callers: Caller[]): Promise<Caller[]> {
  const live = await db.query<Pick<SessionRow, 'sha256' | 'tenantId'>>(sql`
    select sha256, tenant_id from zenith_bus.sessions session
    where sha256 = any (${callers.map(({ session }) => session?.sha256)}) and ${IS_LIVE}`);
  const tenantBySession = new Map(live.map(({ sha256, tenantId }) => [sha256, tenantId]));
  return callers.filter(({ session, tenantId }) => tenantBySession.get(session?.sha256 ?? '') !== tenantId);
}

export async function moveSession(db: Queryable, sha256: string, tenantId: string): Promise<void> {
  await db.query(sql`update zenith_bus.sessions set tenant_id = ${tenantId} where sha256 = ${sha256}`);
}

export async function endSession(db: Queryable, sha256: string): Promise<void> {
  await db.query(sql`delete from zenith_bus.sessions where sha256 = ${sha256}`);
}

export async function deleteOldSessions(db: Queryable): Promise<void> {
  await db.query(sql`delete from zenith_bus.sessions where expires_at < now()`);
}

export const SESSION_COOKIE = 'zenith_session';

export function readCookie(headers: Headers, name: string): string | undefined {
  return parse(headers.get('cookie') ?? '', name)[name];
}

/**
 * The cookie goes only to the bus's own path prefix. A pending sign-in's cookie is `Lax`, because the browser must send
 * it when it returns from the provider's site.
 */
export function cookieHeader(baseUrl: URL, name: string, value: string, maxAge: number): [string, string] {
  const sameSite = name === SESSION_COOKIE ? 'Strict' : 'Lax';
  const attributes = {
    path: baseUrl.pathname,
    secure: baseUrl.protocol === 'https:',
    httpOnly: true,
    sameSite,
    maxAge,
  } as const;
  return ['Set-Cookie', serialize(name, value, attributes)];
}

/**
 * Guards against cross-site requests, since SameSite still lets a sibling domain through. A browser sends `Origin` with
 * every write and WebSocket, but not with a read.
 */
export function isSameOrigin(headers: Headers, isRead: boolean, publicUrl: string | undefined): boolean {
  const origin = headers.get('origin');
  if (origin === null) return isRead && !['cross-site', 'same-site'].includes(headers.get('sec-fetch-site') ?? '');
  return origin === URL.parse(publicUrl ?? '')?.origin || URL.parse(origin)?.host === headers.get('host');
}
