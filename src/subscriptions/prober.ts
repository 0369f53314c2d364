import type { Log } from '../base/log.ts';
import { Poller } from '../base/loop.ts';
import { runTestCall } from '../connectors/test-call.ts';
import { POLL_MS } from '../db/signals.ts';
import { claimProbes, type Probe, resetBreaker, settleProbe } from '../jobs/breaker.ts';
import { subscriptionOfGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { Sender } from './sender.ts';

const MAX_PROBES_IN_FLIGHT = 64;
/** What a gateway answers for a receiver that is down. */
const GATEWAY_FAILURES = [502, 503, 504];

/** A refusal by the guard passes too, so that a real attempt puts the cause on record. */
function isBack({ kind, responseStatus }: Outcome): boolean {
  return (
    kind === 'delivered' ||
    kind === 'permanent' ||
    (responseStatus !== undefined && !GATEWAY_FAILURES.includes(responseStatus))
  );
}

/** Checks whether the receivers of paused subscriptions are up again, by a probe and not by a real delivery. */
export class Prober extends Poller<Probe> {
  constructor(
    private readonly ledger: Ledger,
    private readonly sender: Sender,
    log: Log,
  ) {
    super('Probing paused subscriptions', POLL_MS, MAX_PROBES_IN_FLIGHT, log);
  }

  protected claim(limit: number): Promise<Probe[]> {
    return claimProbes(this.ledger, limit);
  }

  protected async run(probe: Probe): Promise<void> {
    const id = subscriptionOfGate(probe.key);
    const receiver = (await this.sender.readReceivers([id])).get(id);
    // A disabled subscription is not contacted. Its jobs are let through, to end as skipped.
    if (!receiver?.subscription.enabled) return resetBreaker(this.ledger.db, probe.key);

    const { connectorId, tenantId } = receiver.subscription;
    const call = { connectorId, tenantId, source: 'probe' as const };
    const passed =
      probe.overdue || (await runTestCall(this.ledger.db, call, () => this.sender.probe(receiver), isBack)).ok;
    await settleProbe(this.ledger.db, probe, passed);
    if (passed) this.ledger.db.signal('webhook_delivery');
  }
}
