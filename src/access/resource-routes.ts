// The REST routes of a resource.

import { z } from 'zod';
import { type Caller, resolveTenant } from '../api/caller.ts';
import { nameSchemas, pascalCase } from '../api/components.ts';
import { byId, shownTenant, shownTime } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { type Page, pageOf, tenantQuery } from '../api/paging.ts';
import type { Access, Permission } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import type { Locale } from '../base/text.ts';
import type { Database } from '../db/database.ts';
import { creationHeaders, namedCreationHeaders, readCreation } from './creations.ts';
import {
  deleteResource,
  getRow,
  type OwnedRow,
  type Resource,
  type RowKey,
  type SaveOptions,
  saveResource,
} from './resource.ts';
import { readIfMatch, versionHeaders } from './versions.ts';

export const resourceView = z.object({
  id: z.int(),
  code: z.string(),
  version: z.string(),
  tenantId: shownTenant,
  createdAt: shownTime,
});

type Change = { tenantId?: string | null };

interface ResourceApi<Query extends z.ZodObject, Fields> {
  path: string;
  access: Record<'view' | 'create' | 'edit' | 'delete', Access>;
  query: Query;
  create: z.ZodType<Fields>;
  change: z.ZodType<Fields>;
  view: z.ZodObject;
  list(caller: Caller, query: z.output<Query>): Promise<Page<object>>;
  get(caller: Caller, id: number): Promise<object>;
}

/** The routes of a resource whose rows have generated ids. */
export function resourceRoutes<Row extends OwnedRow & { id: number }, Query extends z.ZodObject, Fields extends Change>(
  db: Database,
  resource: Resource<Row, Fields>,
  api: ResourceApi<Query, Fields>,
): Route[] {
  const { path, access } = api;
  const [noun, view] = [resource.noun.en, api.view as z.ZodType<unknown, object>];
  const kind = pascalCase(resource.name);
  nameSchemas({ [kind]: api.view, [`New${kind}`]: api.create, [`${kind}Change`]: api.change });
  async function save(
    caller: Caller,
    locale: Locale,
    key: RowKey,
    change: Fields,
    options: SaveOptions,
  ): Promise<object> {
    const { row, warnings } = await saveResource(db, resource, caller, key, change, options);
    const messages = warnings.length > 0 ? warnings.map((warning) => warning[locale]) : undefined;
    return { ...(await api.get(caller, row.id)), warnings: messages };
  }
  return [
    route({
      method: 'GET',
      path,
      name: `list${kind}s`,
      summary: `List ${noun}s`,
      access: access.view,
      query: api.query,
      reply: pageOf(view),
      handle: ({ caller, query }) => api.list(caller, query),
    }),
    route({
      method: 'POST',
      path,
      name: `create${kind}`,
      summary: `Create one ${noun}`,
      access: access.create,
      headers: creationHeaders,
      body: api.create,
      reply: view,
      handle: ({ caller, locale, body, request, source }) =>
        save(caller, locale, { tenantId: resolveTenant(caller, body.tenantId) }, body, {
          creation: readCreation(caller, request, source),
        }),
    }),
    route({
      method: 'GET',
      path: `${path}/{id}`,
      name: `get${kind}`,
      summary: `One ${noun}`,
      access: access.view,
      params: byId,
      reply: view,
      handle: ({ caller, params }) => api.get(caller, params.id),
    }),
    route({
      method: 'PUT',
      path: `${path}/{id}`,
      name: `update${kind}`,
      summary: `Change the fields of one ${noun} that are sent`,
      access: access.edit,
      params: byId,
      headers: versionHeaders,
      body: api.change,
      reply: view,
      handle: ({ caller, locale, params, body, request }) =>
        save(caller, locale, params, body, { ifMatch: readIfMatch(request) }),
    }),
    route({
      method: 'DELETE',
      path: `${path}/{id}`,
      name: `delete${kind}`,
      summary: `Delete one ${noun}`,
      access: access.delete,
      params: byId,
      headers: versionHeaders,
      reply: z.null(),
      handle: ({ caller, params, request }) =>
        deleteResource(db, resource, caller, params, readIfMatch(request)).then(() => null),
    }),
  ];
}

interface NamedResourceApi<Fields> {
  path: string;
  /** The path parameter that holds the row's name. */
  parameter: string;
  access: Record<'view' | 'edit', Permission>;
  change: z.ZodType<Fields>;
  view: z.ZodObject;
}

/** The routes of a resource whose rows are named by a host's id. With `If-None-Match: *`, a save only creates. */
export function namedResourceRoutes<Row extends OwnedRow, Fields extends Change>(
  db: Database,
  resource: Resource<Row, Fields>,
  { path, parameter, access, change, view }: NamedResourceApi<Fields>,
): Record<'get' | 'save' | 'remove', Route> {
  const kind = pascalCase(resource.name);
  nameSchemas({ [kind]: view, [`${kind}Change`]: change });
  const common = { path: `${path}/{${parameter}}`, access: access.edit, params: z.object({ [parameter]: hostId }) };
  const toRowKey = (caller: Caller, params: Record<string, string>, namedTenant?: string): RowKey => ({
    tenantId: namedTenant ?? resolveTenant(caller, undefined),
    name: params[parameter],
  });
  return {
    get: route({
      ...common,
      method: 'GET',
      name: `get${kind}`,
      summary: `One ${resource.noun.en}`,
      access: access.view,
      query: tenantQuery,
      reply: view as z.ZodType<unknown, object>,
      handle: async ({ caller, params, query }) => ({
        ...(await getRow(db, resource, caller, toRowKey(caller, params, query.tenantId))),
        ...params,
      }),
    }),
    save: route({
      ...common,
      method: 'PUT',
      name: `save${kind}`,
      summary: `Create one ${resource.noun.en}, or change the fields that are sent`,
      headers: namedCreationHeaders.extend(versionHeaders.shape),
      body: change,
      reply: view as z.ZodType<unknown, object>,
      async handle({ caller, params, body, request, source }) {
        const key = toRowKey(caller, params, resolveTenant(caller, body.tenantId));
        const mustBeNew = request.headers.get('if-none-match') === '*';
        const creation = mustBeNew ? readCreation(caller, request, source) : undefined;
        const options = { mustBeNew, creation, ifMatch: readIfMatch(request) };
        return { ...(await saveResource(db, resource, caller, key, body, options)).row, ...params };
      },
    }),
    remove: route({
      ...common,
      method: 'DELETE',
      name: `delete${kind}`,
      summary: `Delete one ${resource.noun.en}`,
      query: tenantQuery,
      headers: versionHeaders,
      reply: z.null(),
      async handle({ caller, params, query, request }) {
        await deleteResource(db, resource, caller, toRowKey(caller, params, query.tenantId), readIfMatch(request));
        return null;
      },
    }),
  };
}
