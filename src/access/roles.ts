// A role gives the members of one of the identity provider's groups their permissions, in one tenant.
import { z } from 'zod';
import { storedText } from '../api/fields.ts';
import { ALL_PERMISSIONS, PERMISSIONS } from '../api/permissions.ts';
import { unique } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { sql } from '../db/sql.ts';
import { plainResource } from './plain-resource.ts';
import { resourceView } from './resource-routes.ts';

const fields = z.object({
  group: storedText(256).min(1),
  permissions: z.array(z.enum([ALL_PERMISSIONS, ...PERMISSIONS])).transform(unique),
});
export type Role = z.output<typeof fields> & { id: number; tenantId: string };

export const roleView = resourceView.extend({ group: z.string(), permissions: z.array(z.string()) });

export const roles = plainResource({
  path: '/api/access/roles',
  table: 'roles',
  noun: text('role', '角色'),
  name: 'role',
  maxPerTenant: 1_000,
  // Even a role with no permissions gives an inbox, which can approve.
  access: { view: 'admin', edit: 'admin' },
  fields,
  defaults: { permissions: [] },
  view: roleView,
  codeSource: (role) => role.group,
  async validate(tx, { group }, tenantId, id = 0) {
    const [other] = await tx.query(
      sql`select from zenith_bus.roles where "group" = ${group} and tenant_id = ${tenantId} and id <> ${id}`,
    );
    if (other) throw invalidField('group', text('already has a role in this tenant', '该用户组在此租户中已有角色'));
  },
  async onChange(tx, { group }, { id, group: oldGroup }) {
    // A session holds the roles of the groups that its person had at sign-in. They may not be in the new group.
    if (group === oldGroup) return;
    await tx.query(
      sql`update zenith_bus.sessions set role_ids = array_remove(role_ids, ${id}) where ${id} = any (role_ids)`,
    );
  },
});
