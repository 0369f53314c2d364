// The kinds of configuration that a file holds, in the order in which they can refer to each other.
import type { z } from 'zod';
import type { PlainResource } from '../access/plain-resource.ts';
import type { OwnedRow, Resource } from '../access/resource.ts';
import { roles } from '../access/roles.ts';
import { alertRules } from '../alerts/rules.ts';
import { type Access, permissionsOf } from '../api/permissions.ts';
import { newAutomation } from '../automations/schema.ts';
import { botRoutes } from '../built-in/chat/bot-routes.ts';
import { policyChange } from '../built-in/notifications/policy-routes.ts';
import { smsTemplateChange, smsTemplateResource } from '../built-in/notifications/sms-template-routes.ts';
import { notificationTemplates } from '../built-in/notifications/template-routes.ts';
import { newConnector } from '../connectors/schema.ts';
import { type Sql, sql } from '../db/sql.ts';
import { definitionChange, definitionResource } from '../events/definitions.ts';
import { newSubscription } from '../subscriptions/schema.ts';

/** A row as a file has it. */
export type Entry = Record<string, unknown>;
export type Row = OwnedRow & Entry;
export type AnyResource = Resource<Row, Entry>;

/** The resources that are made from the parts of a running bus. */
export type Resources = Record<'connectors' | 'policy' | 'subscriptions' | 'automations', object>;

export interface Kind {
  /** Its key in a file. */
  key: string;
  /** The API's own, for a new row. */
  schema: z.ZodObject;
  access: Record<'view' | 'create' | 'edit' | 'delete', Access>;
  resource?: object;
  /** A tenant has one, so it is not in a list, and has no code. */
  isSingle?: boolean;
  /** The column whose value is its code, if that is not `code`. */
  codeColumn?: string;
  /** Leaves out rows that nobody has configured. */
  where?: Sql;
  orderBy?: Sql;
  /** For a kind whose rows are not deleted: the change that empties one. */
  emptied?: Entry;
}

function viewAndEdit(resource: 'definition' | 'notification'): Kind['access'] {
  const edit = `workflow:${resource}:edit` as const;
  return { view: `workflow:${resource}:view`, create: edit, edit, delete: edit };
}

function plain(key: string, { resource, access, create }: PlainResource): Kind {
  return { key, resource, access, schema: create };
}

export const KINDS: Kind[] = [
  { key: 'connectors', schema: newConnector, access: permissionsOf('connector') },
  {
    key: 'definitions',
    schema: definitionChange,
    access: viewAndEdit('definition'),
    resource: definitionResource,
    codeColumn: 'definition_id',
    where: sql`settings is not null or name is not null`,
    emptied: { settings: null },
  },
  {
    key: 'smsTemplates',
    schema: smsTemplateChange,
    access: viewAndEdit('notification'),
    resource: smsTemplateResource,
    codeColumn: 'id',
  },
  { key: 'policy', schema: policyChange, access: viewAndEdit('notification'), isSingle: true, codeColumn: 'tenant_id' },
  plain('notificationTemplates', notificationTemplates),
  { key: 'subscriptions', schema: newSubscription, access: permissionsOf('event-subscription') },
  // Rules with one `sort` run in the order in which they were made, and a file makes them in its own.
  { key: 'automations', schema: newAutomation, access: permissionsOf('automation'), orderBy: sql`sort, id` },
  plain('botRoutes', botRoutes),
  plain('alerts', alertRules),
  plain('roles', roles),
];

export function resourceOf(kind: Kind, resources: Resources): AnyResource {
  return (kind.resource ?? resources[kind.key as keyof Resources]) as AnyResource;
}
