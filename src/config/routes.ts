import { z } from 'zod';
import { tenantQuery } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { limitHeavyRequests } from '../base/budget.ts';
import { text } from '../base/text.ts';
import type { ConnectorTypes } from '../connectors/types.ts';
import type { Database } from '../db/database.ts';
import { formatPath } from '../json/parse.ts';
import { applyConfig, configChange } from './apply.ts';
import { parseEntryLists } from './document.ts';
import { editorSchema } from './editor-schema.ts';
import { exportConfig } from './export.ts';
import type { Resources } from './kinds.ts';

export const CONFIG_PATH = '/api/workflows/config';

const config = z.record(z.string(), z.unknown());

export const configResult = z.object({
  changes: z.array(configChange),
  warnings: z.array(z.object({ path: z.string(), message: z.string() })),
});

export function configRoutes(db: Database, resources: Resources, types: ConnectorTypes): Route[] {
  const withinLimit = limitHeavyRequests(
    text(
      'Other configuration is being applied or exported. Try again shortly.',
      '正在应用或导出其他配置，请稍后重试。',
    ),
  );
  let schema: z.input<typeof config> | undefined;
  return [
    route({
      method: 'GET',
      path: CONFIG_PATH,
      name: 'exportConfig',
      summary: 'All the configuration that the caller may view, with masks for its secrets',
      access: 'authenticated',
      query: tenantQuery,
      reply: config,
      handle: ({ caller, query }) =>
        withinLimit(caller.tenantId, () =>
          db.transaction((tx) => exportConfig(tx, resources, caller, query.tenantId), { snapshot: true }),
        ),
    }),
    route({
      method: 'GET',
      path: `${CONFIG_PATH}/schema`,
      name: 'getConfigSchema',
      summary: 'The JSON Schema of a configuration file, with the connector types that this process knows',
      access: 'authenticated',
      reply: config,
      handle: async () => (schema ??= editorSchema(types.all)),
    }),
    route({
      method: 'POST',
      path: `${CONFIG_PATH}/apply`,
      name: 'applyConfig',
      summary: 'Make the configuration as given, all or none, with the permissions that each kind needs',
      access: 'authenticated',
      body: z.strictObject({ config, prune: z.boolean().default(false), dryRun: z.boolean().default(false) }),
      reply: configResult,
      async handle({ caller, locale, body }) {
        const request = { ...body, caller, entryLists: parseEntryLists(caller, body.config) };
        const { changes, warnings } = await withinLimit(caller.tenantId, () => applyConfig(db, resources, request));
        return {
          changes,
          warnings: warnings.map((each) => ({ path: formatPath(each.path), message: each.text[locale] })),
        };
      },
    }),
  ];
}
