import { readConnectors } from '../connectors/connector.ts';
import type { EndpointClient } from '../connectors/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { ProbeGate } from '../jobs/prober.ts';
import { isBack } from '../jobs/prober.ts';
import { toUrlSkeleton } from '../templates/render.ts';
import { nameGate } from './gates.ts';
import type { AutomationRow } from './schema.ts';
import { parseActions } from './schema.ts';
/** The probe is a HEAD to the action's URL, without its query or headers, which may be what makes it act. */
export function actionProbe(db: Queryable, endpoints: EndpointClient, timeoutMs: number): ProbeGate {
  return async (id, { key, repeat }) => {
    const [row] = await db.query<AutomationRow>(sql`select * from zenith_bus.automations where id = ${id}`);
    const actions = row ? parseActions(row) : [];
    const action = row && actions.find((_action, index) => nameGate({ ...row, actions }, index).key === key);
    // Many servers run a GET's handler for a HEAD.
    if (!row || action?.type !== 'webhook' || action.method === 'GET') return true;
    const [connector] = (await readConnectors(db, [action.connectorId ?? null])).values();
    const url = toUrlSkeleton(action.url).replace(/\?.*/s, '');
    const target = endpoints.open({ tenantId: row.tenantId, url, connector }, {});
    return isBack(await repeat(() => target.probe(timeoutMs)));
  };
}
