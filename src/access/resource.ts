// The five audited routes of a piece of configuration that is one plain row, with no secrets in it.

import { z } from 'zod';
import { type Caller, checkSameTenant, tenantFor, visibleTo } from '../api/caller.ts';
import { byId, editable } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../api/paging.ts';
import type { Permission } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { shownTenant, shownTime } from '../api/shown.ts';
import { mapValues } from '../base/collections.ts';
import { applyChange } from '../base/merge.ts';
import type { Text } from '../base/text.ts';
import { type Database, findOne, one, type Queryable } from '../db/database.ts';
import { assignments, empty, sql, table, values } from '../db/sql.ts';
import { audit } from './audit.ts';

export const resourceView = z.object({ id: z.int(), tenantId: shownTenant, createdAt: shownTime });
type Row = z.input<typeof resourceView> & Record<string, unknown>;

export interface Resource<Fields extends z.ZodObject> {
  path: string;
  table: string;
  noun: Text;
  auditAs: string;
  access: { view: Permission; edit: Permission };
  /** Each field is a column. Those without a default are required on creating. */
  fields: Fields;
  defaults: Partial<z.output<Fields>>;
  view: z.ZodObject;
  /** Throws if the row, as it would be saved, is not allowed. */
  check(tx: Queryable, fields: z.output<Fields>, tenantId: string): Promise<unknown>;
}

export function resourceRoutes<Fields extends z.ZodObject>(db: Database, resource: Resource<Fields>): Route[] {
  const { path, noun, access, view, defaults, auditAs } = resource;
  const stored = table(resource.table);
  const fields: z.ZodObject = resource.fields;
  const blank: Record<string, unknown> = { ...mapValues(fields.shape, () => undefined), ...defaults };
  const optional = mapValues(defaults as Record<string, unknown>, () => true as const);
  const tenant = { tenantId: hostId.nullish() };

  const find = (tx: Queryable, caller: Caller, id: number, lock = empty): Promise<Row> =>
    findOne(tx, noun, sql`select * from ${stored} where id = ${id} and ${visibleTo(caller, 'tenant_id')} ${lock}`);

  return [
    route({
      method: 'GET',
      path,
      summary: `List ${noun.en}s`,
      access: access.view,
      query: listQuery,
      reply: pageOf(view),
      handle: ({ caller, query }) =>
        readPage<Row>(db, { from: stored, where: [visibleTo(caller, 'tenant_id', query.tenantId)] }, query),
    }),
    route({
      method: 'GET',
      path: `${path}/{id}`,
      summary: `One ${noun.en}`,
      access: access.view,
      params: byId,
      reply: view,
      handle: ({ caller, params }) => find(db, caller, params.id),
    }),
    route({
      method: 'POST',
      path,
      summary: `Create one ${noun.en}`,
      access: access.edit,
      body: editable(fields.partial(optional).extend(tenant), view),
      reply: view,
      handle: ({ caller, body }) =>
        db.transaction(async (tx) => {
          const [given, tenantId] = [applyChange(blank, body), tenantFor(caller, body.tenantId as string | undefined)];
          await resource.check(tx, given as z.output<Fields>, tenantId);
          const row = await one<Row>(tx, sql`insert into ${stored} ${values({ ...given, tenantId })} returning *`);
          await audit(tx, caller, `${auditAs}.create`, row, given);
          return row;
        }),
    }),
    route({
      method: 'PUT',
      path: `${path}/{id}`,
      summary: 'Change the fields that are sent',
      access: access.edit,
      params: byId,
      body: editable(fields.partial().extend(tenant), view),
      reply: view,
      handle: ({ caller, params, body }) =>
        db.transaction(async (tx) => {
          const before = await find(tx, caller, params.id, sql`for update`);
          checkSameTenant(before, body.tenantId as string | undefined);
          const changed = applyChange(blank, before, body);
          await resource.check(tx, changed as z.output<Fields>, before.tenantId);
          await audit(tx, caller, `${auditAs}.update`, before, changed);
          return one<Row>(tx, sql`update ${stored} set ${assignments(changed)} where id = ${before.id} returning *`);
        }),
    }),
    route({
      method: 'DELETE',
      path: `${path}/{id}`,
      summary: `Delete one ${noun.en}`,
      access: access.edit,
      params: byId,
      reply: z.null(),
      handle: ({ caller, params }) =>
        db.transaction(async (tx) => {
          const row = await find(tx, caller, params.id, sql`for update`);
          await tx.query(sql`delete from ${stored} where id = ${row.id}`);
          await audit(tx, caller, `${auditAs}.delete`, row, { name: row.name });
          return null;
        }),
    }),
  ];
}
