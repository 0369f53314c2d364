import type { Queryable } from '../db/database.ts';
import type { ProbeGate } from '../jobs/prober.ts';
import { isBack } from '../jobs/prober.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { readConnectors } from './connector.ts';
import type { Destinations } from './destinations.ts';
import { runTestCall } from './test-call.ts';

const MAX_COOLDOWNS = 5;

/** Only HTTP connectors are probed. To others a probe is a sign-in, which a server may count against them. */
export function connectorProbe(db: Queryable, destinations: Destinations): ProbeGate {
  return async (id, { hasParked, restedMs, repeat }) => {
    const row = (await readConnectors(db, [id])).get(id);
    // The base URL may be down while the paths that jobs use are up, so its probes only delay a trial.
    if (!row || !hasParked || restedMs > MAX_COOLDOWNS * row.cooldownSec * 1000) return true;
    const check = (): Promise<Outcome> =>
      destinations.use(row, async (destination) => (await destination.check?.()) ?? { kind: 'delivered' });
    const call = { connectorId: id, tenantId: row.tenantId, source: 'probe' } as const;
    return (await runTestCall(db, call, () => repeat(check), isBack)).ok;
  };
}
