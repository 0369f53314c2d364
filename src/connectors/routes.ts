import { z } from 'zod';
import { resourceRoutes } from '../access/resource-routes.ts';
import { byId } from '../api/fields.ts';
import { pageOf, paging } from '../api/paging.ts';
import { crudPermissions } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import type { Database } from '../db/database.ts';
import { connectorTypeView, showConnectorType } from './form.ts';
import { dailyStats, invocation, listInvocations, readDailyStats } from './invocations.ts';
import { describeConnectors } from './openapi.ts';
import type { ConnectorResource } from './resource.ts';
import { connectorQuery } from './schema.ts';
import { testResult } from './test-call.ts';
import { type ConnectorTestDeps, connectorTest, testConnector } from './test-connector.ts';
import { findOwnConnector, getConnector, listConnectors, toConnectorView } from './views.ts';

const BASE = '/api/workflows/connectors';

interface ConnectorRouteDeps extends ConnectorTestDeps {
  db: Database;
  settings: { timeZone: string; publicUrl?: string };
}

export function connectorRoutes(deps: ConnectorRouteDeps, resource: ConnectorResource): Route[] {
  const {
    db,
    settings,
    destinations: { types },
  } = deps;
  return [
    route({
      method: 'GET',
      path: '/api/workflows/connector-types',
      name: 'listConnectorTypes',
      summary: 'The types of connector that this process knows, each with the fields of its form',
      access: 'workflow:connector:view',
      reply: z.array(connectorTypeView),
      handle: async () => types.all.map(showConnectorType),
    }),
    ...resourceRoutes(db, resource, {
      path: BASE,
      access: crudPermissions('connector'),
      query: connectorQuery,
      ...describeConnectors(types.all),
      async list(caller, query) {
        const page = await listConnectors(db, caller, query);
        return { ...page, list: page.list.map((row) => toConnectorView(row, settings.publicUrl)) };
      },
      get: async (caller, id) => toConnectorView(await getConnector(db, caller, id), settings.publicUrl),
    }),
    route({
      method: 'POST',
      path: `${BASE}/{id}/test`,
      name: 'testConnector',
      summary: 'Try the connector now',
      access: 'workflow:connector:edit',
      params: byId,
      body: connectorTest,
      reply: testResult,
      handle: async ({ caller, params, body, locale }) =>
        testConnector(deps, await findOwnConnector(db, caller, params.id), body, locale),
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}/stats`,
      name: 'getConnectorStats',
      summary: 'Calls, failure rate and p95 for each of the last 30 days',
      access: 'workflow:connector:view',
      params: byId,
      reply: z.array(dailyStats),
      handle: ({ caller, params }) => readDailyStats(db, caller, params.id, settings.timeZone),
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}/invocations`,
      name: 'listConnectorInvocations',
      summary: 'The calls made through the connector',
      access: 'workflow:connector:view',
      params: byId,
      query: paging,
      reply: pageOf(invocation),
      handle: ({ caller, params, query }) => listInvocations(db, caller, params.id, query),
    }),
  ];
}
