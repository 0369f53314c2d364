import { CANNOT_CHANGE, forbidden, invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { raw, type Sql, sql } from '../db/sql.ts';
import { type Access, ALL_PERMISSIONS } from './permissions.ts';

/** The tenant of the platform's own rows, and of events published without one. */
export const NO_TENANT = '';

export interface Caller {
  /** How the audit log names this caller. */
  name: string;
  /** The platform sees every tenant. */
  platform: boolean;
  tenantId: string;
  permissions: readonly string[];
  keyId?: number;
  userId?: string;
  expiresAt?: Date;
  /** The source whose engine vouches for this user, and may stop doing so at any time. */
  sourceId?: number;
  /** For a person who has signed in: their session, and the tenants that it may switch to. */
  session?: { sha256: string; tenantIds: string[] };
}

/** A caller with every permission, for the library and the CLI, which have direct access to the database. */
export function platformCaller(name: string): Caller {
  return { name, platform: true, tenantId: NO_TENANT, permissions: [ALL_PERMISSIONS] };
}

export const COMMAND_LINE = platformCaller('command line');

export function can(caller: Caller, permission: string): boolean {
  return caller.permissions.includes(ALL_PERMISSIONS) || caller.permissions.includes(permission);
}

export function mayAccess(caller: Caller, access: Access): boolean {
  if (access === 'public' || access === 'authenticated') return true;
  if (access === 'user') return caller.userId !== undefined;
  if (access === 'platform') return caller.platform;
  return access === 'admin' ? caller.platform && can(caller, ALL_PERMISSIONS) : can(caller, access);
}

const ACCESS_DENIED_MESSAGES: Partial<Record<Access, Text>> = {
  platform: text('This needs a platform key.', '此操作需要平台密钥。'),
  admin: text('This needs a platform key with every permission.', '此操作需要拥有全部权限的平台密钥。'),
  user: text('This needs the token of a user, with a "sub" claim.', '此操作需要带有 sub 声明的用户令牌。'),
};

export function checkAccess(caller: Caller, access: Access): void {
  if (mayAccess(caller, access)) return;
  throw forbidden(
    ACCESS_DENIED_MESSAGES[access] ?? text(`This needs the permission ${access}.`, `此操作需要 ${access} 权限。`),
  );
}

/** The condition that limits a query to the caller's rows, or to the tenant that a platform caller named. */
export function visibleTo(caller: Caller, column: string, namedTenant?: string): Sql {
  if (caller.platform && namedTenant === undefined) return sql`true`;
  if (!caller.platform && namedTenant !== undefined && namedTenant !== caller.tenantId) return sql`false`;
  return sql`${raw(column)} = ${namedTenant ?? caller.tenantId}`;
}

/**
 * The tenant in which to look up a host's id, which is unique only within a tenant. It is undefined if the caller named
 * a tenant that it cannot see.
 */
export function resolveLookupTenant(caller: Caller, namedTenant: string | undefined): string | undefined {
  if (caller.platform) return namedTenant ?? NO_TENANT;
  return namedTenant === undefined || namedTenant === caller.tenantId ? caller.tenantId : undefined;
}

/** The tenant that a caller acts in: its own, or any that the platform names. */
export function resolveTenant(caller: Caller, namedTenant: string | null | undefined): string {
  if (caller.platform) return namedTenant ?? NO_TENANT;
  if (namedTenant === undefined || namedTenant === null || namedTenant === caller.tenantId) return caller.tenantId;
  throw forbidden(
    text(
      'tenantId names another tenant. Leave it out, or use a platform key.',
      'tenantId 指向其他租户，请省略该字段或改用平台密钥。',
    ),
  );
}

/** A change may repeat its row's tenant, but not move the row to another. */
export function checkSameTenant(row: { tenantId: string }, namedTenant: string | null | undefined): void {
  if (namedTenant === undefined || namedTenant === null || namedTenant === row.tenantId) return;
  throw invalidField('tenantId', CANNOT_CHANGE);
}
