import { z } from 'zod';
import { byId } from '../api/fields.ts';
import { pageOf, paging } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { withWarnings } from '../api/saved.ts';
import type { Database } from '../db/database.ts';
import { dailyStats, invocation, listInvocations, readStats } from './invocations.ts';
import type { Connectors } from './manage.ts';
import { connectorChange, connectorQuery, connectorView, newConnector } from './schema.ts';
import { testResult } from './test-call.ts';
import { connectorTest } from './test-message.ts';
import { getConnector, listConnectors } from './views.ts';

const BASE = '/api/workflows/connectors';

export function connectorRoutes(db: Database, connectors: Connectors, zone: string): Route[] {
  return [
    route({
      method: 'GET',
      path: BASE,
      summary: 'List connectors, shared ones included',
      access: 'workflow:connector:view',
      query: connectorQuery,
      reply: pageOf(connectorView),
      handle: ({ caller, query }) => listConnectors(db, caller, query),
    }),
    route({
      method: 'POST',
      path: BASE,
      summary: 'Create a connector',
      access: 'workflow:connector:create',
      body: newConnector,
      reply: connectorView,
      async handle({ caller, body, locale }) {
        const saved = await connectors.create(caller, body);
        return withWarnings(await getConnector(db, caller, saved.id), saved, locale);
      },
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}`,
      summary: 'A connector',
      access: 'workflow:connector:view',
      params: byId,
      reply: connectorView,
      handle: ({ caller, params }) => getConnector(db, caller, params.id),
    }),
    route({
      method: 'PUT',
      path: `${BASE}/{id}`,
      summary: 'Change the fields that are sent',
      access: 'workflow:connector:edit',
      params: byId,
      body: connectorChange,
      reply: connectorView,
      async handle({ caller, params, body, locale }) {
        const saved = await connectors.update(caller, params.id, body);
        return withWarnings(await getConnector(db, caller, saved.id), saved, locale);
      },
    }),
    route({
      method: 'DELETE',
      path: `${BASE}/{id}`,
      summary: 'Delete a connector that nothing uses',
      access: 'workflow:connector:delete',
      params: byId,
      reply: z.null(),
      handle: ({ caller, params }) => connectors.delete(caller, params.id).then(() => null),
    }),
    route({
      method: 'POST',
      path: `${BASE}/{id}/test`,
      summary: 'Try the connector now',
      access: 'workflow:connector:edit',
      params: byId,
      body: connectorTest,
      reply: testResult,
      handle: ({ caller, params, body, locale }) => connectors.test(caller, params.id, body, locale),
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}/stats`,
      summary: 'Calls, failure rate and p95 for each of the last 30 days',
      access: 'workflow:connector:view',
      params: byId,
      reply: z.array(dailyStats),
      handle: ({ caller, params }) => readStats(db, caller, params.id, zone),
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}/invocations`,
      summary: 'The calls made through the connector',
      access: 'workflow:connector:view',
      params: byId,
      query: paging,
      reply: pageOf(invocation),
      handle: ({ caller, params, query }) => listInvocations(db, caller, params.id, query),
    }),
  ];
}
