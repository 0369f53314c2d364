import { runTestCall } from '../connectors/test-call.ts';
import type { Queryable } from '../db/database.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import type { ProbeGate } from '../jobs/prober.ts';
import { isBack } from '../jobs/prober.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { Sender } from './sender.ts';
export function subscriptionProbe(db: Queryable, sender: Sender): ProbeGate {
  return async (id, { key, repeat }) => {
    const receiver = (await sender.readReceivers([id])).get(id);
    // A disabled subscription is not contacted. Its jobs are let through, to end as skipped.
    if (!receiver?.subscription.enabled) return resetBreaker(db, key).then(() => true);
    const { connectorId, tenantId } = receiver.subscription;
    const probe = (): Promise<Outcome> => repeat(() => sender.probe(receiver));
    return (await runTestCall(db, { connectorId, tenantId, source: 'probe' }, probe, isBack)).ok;
  };
}
