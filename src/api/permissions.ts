export const PERMISSIONS = [
  'workflow:event:publish',
  'workflow:event:view',
  'workflow:event-subscription:view',
  'workflow:event-subscription:create',
  'workflow:event-subscription:edit',
  'workflow:event-subscription:delete',
  'workflow:event-subscription:secret',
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
  'workflow:definition:view',
  'workflow:definition:edit',
  'workflow:notification:view',
  'workflow:notification:edit',
  'workflow:archive:view',
  'workflow:key:view',
  'workflow:key:create',
  'workflow:key:delete',
  'workflow:audit:view',
] as const;

export type Permission = (typeof PERMISSIONS)[number];

export const ALL_PERMISSIONS = '*';
