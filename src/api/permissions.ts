export const PERMISSIONS = [
  'workflow:event:publish',
  'workflow:event:view',
  'workflow:event-subscription:view',
  'workflow:event-subscription:create',
  'workflow:event-subscription:edit',
  'workflow:event-subscription:delete',
  'workflow:event-subscription:secret',
  'workflow:event-subscription:pull',
  'workflow:event-delivery:view',
  'workflow:event-delivery:retry',
  'workflow:job:view',
  'workflow:job:retry',
  'workflow:job:cancel',
  'workflow:job:resolve',
  'workflow:connector:view',
  'workflow:connector:create',
  'workflow:connector:edit',
  'workflow:connector:delete',
  'workflow:source:view',
  'workflow:source:edit',
  'workflow:automation:view',
  'workflow:automation:create',
  'workflow:automation:edit',
  'workflow:automation:delete',
  'workflow:automation:retry',
  'workflow:definition:view',
  'workflow:definition:edit',
  'workflow:notification:view',
  'workflow:notification:edit',
  'workflow:approval:configure',
  'workflow:alert:view',
  'workflow:alert:edit',
  'workflow:archive:view',
  'workflow:report:view',
  'workflow:key:view',
  'workflow:key:create',
  'workflow:key:delete',
  'workflow:audit:view',
] as const;

export type Permission = (typeof PERMISSIONS)[number];

export const ALL_PERMISSIONS = '*';

/** For a resource that has separate permissions to view, create, edit and delete. */
export function crudPermissions(
  resource: 'event-subscription' | 'connector' | 'automation',
): Record<'view' | 'create' | 'edit' | 'delete', Permission> {
  const base = `workflow:${resource}` as const;
  return { view: `${base}:view`, create: `${base}:create`, edit: `${base}:edit`, delete: `${base}:delete` };
}

/**
 * What a route requires: a permission, a `platform` caller, an `admin` (a platform caller with every permission), any
 * `authenticated` caller, a `user`'s token or session, or nothing if it is `public`.
 */
export type Access = Permission | 'platform' | 'admin' | 'authenticated' | 'user' | 'public';
