import type { Queryable } from '../db/database.ts';
import type { ProbeGate } from '../jobs/prober.ts';
import { isBack, probeRepeatedly } from '../jobs/prober.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { readConnectors } from './connector.ts';
import type { Destinations } from './destinations.ts';
import { runTestCall } from './test-call.ts';
/** Only HTTP connectors are probed. To others a probe is a sign-in, which a server may count against them. */
export function connectorProbe(db: Queryable, destinations: Destinations): ProbeGate {
  return async (id) => {
    const row = (await readConnectors(db, [id])).get(id);
    if (!row) return true;
    const check = (): Promise<Outcome> =>
      destinations.use(row, async (destination) => (await destination.check?.()) ?? { kind: 'delivered' });
    const call = { connectorId: id, tenantId: row.tenantId, source: 'probe' } as const;
    return (await runTestCall(db, call, () => probeRepeatedly(check), isBack)).ok;
  };
}
