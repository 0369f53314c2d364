// The kinds of configuration that a file holds, in the order in which they can refer to each other.

import type { z } from 'zod';
import type { PlainResource } from '../access/plain-resource.ts';
import type { OwnedRow, Resource } from '../access/resource.ts';
import { roles } from '../access/roles.ts';
import { alertRules } from '../alerts/rules.ts';
import { type Access, crudPermissions } from '../api/permissions.ts';
import { newAutomation } from '../automations/schema.ts';
import { newConnector } from '../connectors/schema.ts';
import type { Queryable } from '../db/database.ts';
import { all, type Condition, raw, type Sql, sql, table } from '../db/sql.ts';
import { definitionChange, definitionResource } from '../events/definitions.ts';
import { policyChange } from '../people/admin/policy-routes.ts';
import { botRoutes } from '../people/bots/bot-routes.ts';
import { smsTemplateChange, smsTemplateResource } from '../people/notices/sms-templates.ts';
import { notificationTemplates } from '../people/notices/template-routes.ts';
import { newSource } from '../sources/schema.ts';
import { newSubscription } from '../subscriptions/schema.ts';

/** A row as it is written in a file. */
export type Entry = Record<string, unknown>;
/** A position in a file, as keys and indexes. */
export type Path = (string | number)[];
export type Row = OwnedRow & Entry;
export type AnyResource = Resource<Row, Entry>;

/** The resources that are made from the parts of a running bus. */
export type Resources = Record<'connectors' | 'policy' | 'subscriptions' | 'automations' | 'sources', object>;

export interface Kind {
  /** The kind's key in a file. */
  key: string;
  /** The API's schema for a new row. */
  schema: z.ZodObject;
  access: Record<'view' | 'create' | 'edit' | 'delete', Access>;
  resource?: object;
  /** A tenant has only one row of this kind, so it is not in a list and has no code. */
  isSingle?: boolean;
  /** The column that holds a row's code, if that is not `code`. */
  codeColumn?: string;
  /** Leaves out rows that nobody has configured. */
  where?: Sql;
  orderBy?: Sql;
  /** For a kind whose rows are not deleted: the change that empties one. */
  emptied?: Entry;
}

function viewAndEditAccess(resource: 'definition' | 'notification' | 'source'): Kind['access'] {
  const edit = `workflow:${resource}:edit` as const;
  return { view: `workflow:${resource}:view`, create: edit, edit, delete: edit };
}

function plainKind(key: string, { resource, access, create }: PlainResource): Kind {
  return { key, resource, access, schema: create };
}

export const KINDS: Kind[] = [
  { key: 'connectors', schema: newConnector, access: crudPermissions('connector') },
  { key: 'sources', schema: newSource, access: viewAndEditAccess('source') },
  {
    key: 'definitions',
    schema: definitionChange,
    access: viewAndEditAccess('definition'),
    resource: definitionResource,
    codeColumn: 'definition_id',
    where: sql`settings is not null or name is not null`,
    emptied: { settings: null },
  },
  {
    key: 'smsTemplates',
    schema: smsTemplateChange,
    access: viewAndEditAccess('notification'),
    resource: smsTemplateResource,
    codeColumn: 'id',
  },
  {
    key: 'policy',
    schema: policyChange,
    access: viewAndEditAccess('notification'),
    isSingle: true,
    codeColumn: 'tenant_id',
  },
  plainKind('notificationTemplates', notificationTemplates),
  { key: 'subscriptions', schema: newSubscription, access: crudPermissions('event-subscription') },
  // Rules with the same `sort` run in the order of their creation, and a file creates them in the order it lists them.
  { key: 'automations', schema: newAutomation, access: crudPermissions('automation'), orderBy: sql`sort, id` },
  plainKind('botRoutes', botRoutes),
  plainKind('alerts', alertRules),
  plainKind('roles', roles),
];

export function getResource(kind: Kind, resources: Resources): AnyResource {
  return (kind.resource ?? resources[kind.key as keyof Resources]) as AnyResource;
}

/** Each row gets a `code`, whichever column holds it. The "C" collation gives the same order on every server. */
export function readRows(db: Queryable, kind: Kind, resource: AnyResource, ...where: Condition[]): Promise<Row[]> {
  const code = raw(kind.codeColumn ?? 'code');
  return db.query(sql`
    select *, ${code} as code from ${table(resource.table)} where ${all(resource.exists, ...where)}
    order by tenant_id collate "C", ${kind.orderBy ?? sql`${code} collate "C"`}`);
}
