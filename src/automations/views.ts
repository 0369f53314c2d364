import type { z } from 'zod';
import { type Caller, visibleTo } from '../api/caller.ts';
import { type Page, readPage } from '../api/paging.ts';
import type { ConnectorUser } from '../connectors/connector.ts';
import type { Queryable } from '../db/database.ts';
import { equals, sql } from '../db/sql.ts';
import { hasMask } from '../secrets/mask.ts';
import { toUrlSkeleton } from '../templates/render.ts';
import { type AutomationRow, type AutomationView, type automationQuery, parseActions } from './schema.ts';

export function showAutomation(row: AutomationRow): AutomationView {
  return { ...row, actions: parseActions(row) };
}

export async function findAutomationsUsing(db: Queryable, connectorId: number): Promise<ConnectorUser[]> {
  // `actions` is JSON text. The search only narrows the rows (1 also finds 12), and the exact test follows.
  const rows = await db.query<AutomationRow>(
    sql`select * from zenith_bus.automations where strpos(actions, ${`"connectorId":${connectorId}`}) > 0`,
  );
  return rows.flatMap((row) =>
    parseActions(row).flatMap((action) => {
      if (action.type !== 'webhook' || action.connectorId !== connectorId) return [];
      const urls = action.confirmUrl ? [action.url, action.confirmUrl] : [action.url];
      const hasSecrets = Object.keys(action.headers).length > 0 || urls.some(hasMask);
      return urls.map((url) => ({
        kind: 'automation',
        name: row.name,
        tenantId: row.tenantId,
        url: toUrlSkeleton(url),
        hasSecrets,
      }));
    }),
  );
}

export async function listAutomations(
  db: Queryable,
  caller: Caller,
  query: z.output<typeof automationQuery>,
): Promise<Page<AutomationView>> {
  const where = [
    visibleTo(caller, 'tenant_id', query.tenantId),
    equals('definition_id', query.definitionId),
    equals('trigger', query.trigger),
    equals('status', query.status),
  ];
  const page = await readPage<AutomationRow>(db, { from: sql`zenith_bus.automations`, where }, query);
  return { ...page, list: page.list.map(showAutomation) };
}
