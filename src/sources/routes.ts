import { z } from 'zod';
import { getRow } from '../access/resource.ts';
import { resourceRoutes } from '../access/resource-routes.ts';
import { checkAccess, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { byId, shownTime } from '../api/fields.ts';
import { listQuery, pageOf, paging, readPage } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { conflict, messageOf } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { connectorTypeView, showFields, toText } from '../connectors/form.ts';
import { type Database, findOne } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type HealthRow, SOURCES_WITH_HEALTH, showHealth } from './health.ts';
import type { OpenSources } from './open.ts';
import { mergeSourceSettings, type SourceResource } from './resource.ts';
import { newSource, SOURCES_PATH, type SourceRow, sourceChange, sourceView } from './schema.ts';
import type { Check, Engine, PastEvent } from './type.ts';

const [view, edit] = ['workflow:source:view', 'workflow:source:edit'] as const;

export const sourceTypeView = connectorTypeView.pick({ name: true, label: true, fields: true });
export const sourceTest = z.object({
  ok: z.boolean(),
  checks: z.array(z.object({ name: z.string(), ok: z.boolean(), problem: z.string().nullable() })),
});
export const sourcePreview = z.object({
  instanceId: z.string(),
  /** The types of the events that it makes, in order. An instance with none is not published. */
  events: z.array(z.string()),
  definitionId: z.unknown(),
  /** As the last of its events that has one shows it. */
  instance: z.record(z.string(), z.unknown()).nullable(),
  problem: z.string().nullable(),
});
export const sourceProblem = z.object({
  instanceId: z.string(),
  message: z.string(),
  since: shownTime,
  dueAt: shownTime,
});
nameSchemas({
  SourceType: sourceTypeView,
  SourceTest: sourceTest,
  SourcePreview: sourcePreview,
  SourceProblem: sourceProblem,
});

interface RouteDeps {
  apiDb: Database;
  cipher: Cipher;
  settings: { publicUrl?: string };
}

export function sourceRoutes(
  { apiDb: db, cipher, settings }: RouteDeps,
  sources: OpenSources,
  resource: SourceResource,
): Route[] {
  // A service fills its address in once it listens.
  const base = (): string => (settings.publicUrl ?? '').replace(/\/+$/, '') + SOURCES_PATH;
  const show = (row: SourceRow & HealthRow): z.input<typeof sourceView> => ({
    ...row,
    eventsUrl: row.isPolled ? null : `${base()}/${row.id}/events`,
    health: showHealth(row),
  });
  return [
    route({
      method: 'GET',
      path: '/api/workflows/source-types',
      name: 'listSourceTypes',
      summary: 'The types of source that this process knows, each with the fields of its form',
      access: view,
      reply: z.array(sourceTypeView),
      handle: async () =>
        sources.types.all.map((type) => ({ name: type.name, label: toText(type.label), fields: showFields(type) })),
    }),
    ...resourceRoutes(db, resource, {
      path: SOURCES_PATH,
      access: { view, create: edit, edit, delete: edit },
      query: listQuery,
      create: newSource,
      change: sourceChange,
      view: sourceView,
      async list(caller, query) {
        const where = [visibleTo(caller, 'tenant_id', query.tenantId)];
        const page = await readPage<SourceRow & HealthRow>(db, { from: SOURCES_WITH_HEALTH, where }, query);
        return { ...page, list: page.list.map(show) };
      },
      get: async (caller, id) =>
        show(
          await findOne(
            db,
            resource.noun,
            sql`select * from ${SOURCES_WITH_HEALTH} where id = ${id} and ${visibleTo(caller, 'tenant_id')}`,
          ),
        ),
    }),
    route({
      method: 'POST',
      path: `${SOURCES_PATH}/{id}/test`,
      name: 'testSource',
      summary: 'Try each thing that the source needs',
      access: edit,
      params: byId,
      reply: sourceTest,
      async handle({ caller, params, locale }) {
        const { engine } = await sources.open(await getRow<SourceRow>(db, resource, caller, params));
        const results = await engine
          .test()
          .catch((error): Check[] => [{ name: 'connection', problem: text(messageOf(error), messageOf(error)) }]);
        const checks = results.map(({ name, problem }) => ({ name, ok: !problem, problem: problem?.[locale] ?? null }));
        return { ok: checks.every(({ ok }) => ok), checks };
      },
    }),
    route({
      method: 'POST',
      path: `${SOURCES_PATH}/{id}/preview`,
      name: 'previewSource',
      summary: "Show the engine's latest instances as they would be published, perhaps under another config",
      access: edit,
      params: byId,
      body: z.strictObject({ config: z.record(z.string(), z.unknown()).optional() }),
      reply: z.array(sourcePreview),
      async handle({ caller, params, body: change }) {
        checkAccess(caller, 'workflow:event:view');
        const row = await getRow<SourceRow>(db, resource, caller, params);
        const { config } = mergeSourceSettings(sources.types.of(row), cipher, { before: row, kept: row, change });
        const { engine } = await sources.open({ ...row, config });
        const instanceIds = await engine.listRecent().catch((error) => {
          throw conflict('engine_failed', text(messageOf(error), messageOf(error)));
        });
        return Promise.all(instanceIds.map((instanceId) => previewInstance(engine, instanceId)));
      },
    }),
    route({
      method: 'GET',
      path: `${SOURCES_PATH}/{id}/problems`,
      name: 'listSourceProblems',
      summary: 'The instances whose events cannot be published yet, and why',
      access: view,
      params: byId,
      query: paging,
      reply: pageOf(sourceProblem),
      async handle({ caller, params, query }) {
        const where = [sql`source_id = ${(await getRow<SourceRow>(db, resource, caller, params)).id}`];
        const listing = { from: sql`zenith_bus.source_problems`, where, orderBy: sql`since desc, instance_id` };
        return readPage<z.input<typeof sourceProblem>>(db, listing, query);
      },
    }),
  ];
}

async function previewInstance(engine: Engine, instanceId: string): Promise<z.input<typeof sourcePreview>> {
  const { events, problem = null } = await engine
    .readHistory(instanceId)
    .catch((error) => ({ events: [], problem: messageOf(error) }));
  const { instance, definitionId = null } = events.findLast((event) => event.instance) ?? ({} as PastEvent);
  const shown = instance && { ...instance, definitionSnapshot: undefined, formSnapshot: undefined };
  return {
    instanceId,
    definitionId,
    problem,
    events: events.map(({ type }) => type),
    instance: shown || null,
  } as z.input<typeof sourcePreview>;
}
