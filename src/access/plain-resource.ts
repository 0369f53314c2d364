// A resource that is one plain row, with a column for each field and no secret.

import type { z } from 'zod';
import { visibleTo } from '../api/caller.ts';
import { editable, optionalCode } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, readPage } from '../api/paging.ts';
import type { Access } from '../api/permissions.ts';
import type { Route } from '../api/route.ts';
import { applyChange, mapValues } from '../base/collections.ts';
import { type Database, one, type Queryable } from '../db/database.ts';
import { assignments, type Sql, sql, table, values } from '../db/sql.ts';
import { getRow, type OwnedRow, type Resource } from './resource.ts';
import { resourceRoutes } from './resource-routes.ts';

type Fields = Record<string, unknown> & { tenantId?: string | null };
type Row = OwnedRow & Record<string, unknown> & { id: number };

interface PlainResourceOptions<Schema extends z.ZodObject>
  extends Pick<Resource<Row, Fields>, 'name' | 'noun' | 'table' | 'maxPerTenant' | 'unaudited'> {
  path: string;
  access: { view: Access; edit: Access };
  /** A field that has no default is required when a row is created. */
  fields: Schema;
  defaults: Partial<z.output<Schema>>;
  view: z.ZodObject;
  codeSource(fields: z.output<Schema>): string;
  /** Throws if the row, as it would be saved, is not allowed. */
  validate(tx: Queryable, fields: z.output<Schema>, tenantId: string, id?: number): Promise<unknown>;
  /** Makes any other writes that must go with an update of the row. */
  onChange?(tx: Queryable, fields: z.output<Schema>, before: Row): Promise<void>;
}

export interface PlainResource {
  resource: Resource<Row, Fields>;
  access: Record<'view' | 'create' | 'edit' | 'delete', Access>;
  create: z.ZodObject;
  routes(db: Database): Route[];
}

export function plainResource<Schema extends z.ZodObject>(options: PlainResourceOptions<Schema>): PlainResource {
  const { path, view, defaults } = options;
  const [tableName, fields]: [Sql, z.ZodObject] = [table(options.table), options.fields];
  const blank: Record<string, unknown> = { ...mapValues(fields.shape, () => undefined), ...defaults };
  const optional = mapValues(defaults as Record<string, unknown>, () => true as const);
  const common = { tenantId: hostId.nullish(), code: optionalCode.optional() };

  const resource: Resource<Row, Fields> = {
    ...options,
    codeSource: (row) => options.codeSource(row as z.output<Schema>),
    export: (row) => applyChange(blank, row),
    async apply(tx, { tenantId, before, kept, change }) {
      const changed = applyChange(blank, kept ?? {}, change);
      await options.validate(tx, changed as z.output<Schema>, tenantId, before?.id);
      if (before) await options.onChange?.(tx, changed as z.output<Schema>, before);
      return one(
        tx,
        before
          ? sql`update ${tableName} set ${assignments(changed)} where id = ${before.id} returning *`
          : sql`insert into ${tableName} ${values({ ...changed, tenantId })} returning *`,
      );
    },
  };
  const access = { ...options.access, create: options.access.edit, delete: options.access.edit };
  const create = editable(fields.partial(optional).extend(common), view);
  const routes = (db: Database): Route[] =>
    resourceRoutes(db, resource, {
      path,
      access,
      query: listQuery,
      create: create as z.ZodType<Fields>,
      change: editable(fields.partial().extend(common), view) as z.ZodType<Fields>,
      view,
      list: (caller, query) =>
        readPage(db, { from: tableName, where: [visibleTo(caller, 'tenant_id', query.tenantId)] }, query),
      get: (caller, id) => getRow(db, resource, caller, { id }),
    });
  return { resource, access, create, routes };
}
