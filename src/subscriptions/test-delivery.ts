import type { Caller } from '../api/caller.ts';
import { showHostId, showTenant } from '../api/host-id.ts';
import { runTest, type TestResult } from '../connectors/test-call.ts';
import { sampleEvent } from '../events/samples.ts';
import type { EventType } from '../events/types.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { Receiver, Sender } from './sender.ts';
import { findSubscription } from './views.ts';

/** Sends a sample now, by the real path but with no job. One that arrives ends a pause. */
export async function sendTestDelivery(
  ledger: Ledger,
  sender: Sender,
  caller: Caller,
  id: number,
  chosenType: EventType | undefined,
): Promise<TestResult & { eventType: EventType }> {
  const { tenantId, definitionId, events, connectorId } = await findSubscription(ledger.db, caller, id);
  const receiver = (await sender.readReceivers([id])).get(id) as Receiver;
  const type = chosenType ?? events[0] ?? 'instance.created';
  const eventId = `test-${crypto.randomUUID()}`;
  const event = {
    test: true,
    eventId,
    occurredAt: new Date(),
    tenantId: showTenant(tenantId),
    ...sampleEvent(type),
    ...(definitionId !== null && { definitionId: showHostId(definitionId) }),
  };
  const body = Buffer.from(JSON.stringify(event));

  const result = await runTest(ledger.db, { connectorId, tenantId, source: 'subscription_test' }, () =>
    sender.deliver(
      receiver,
      { tenantId, instanceId: String(event.instanceId), eventId, type, body },
      { jobId: 0, attempt: 1, operationKey: crypto.randomUUID() },
    ),
  );
  if (result.ok) {
    await resetBreaker(ledger.db, subscriptionGate(id));
    ledger.db.signal('webhook_delivery');
  }
  return { ...result, eventType: type };
}
