import type { Caller } from '../api/caller.ts';
import { formatHostId, formatTenant } from '../api/host-id.ts';
import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { runTestCall, type TestResult } from '../connectors/test-call.ts';
import { sampleEvent } from '../events/samples.ts';
import type { EventType } from '../events/types.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { buildVariables } from '../templates/variables.ts';
import { DELIVERY_JOB } from './router.ts';
import type { Receiver, Sender } from './sender.ts';
import { findSubscription } from './views.ts';

/** Sends a sample event through the real sender, but without a job. If it arrives, the breaker's pause ends. */
export async function sendTestDelivery(
  ledger: Ledger,
  sender: Sender,
  caller: Caller,
  id: number,
  chosenType: EventType | undefined,
  zone: string,
): Promise<TestResult & { eventType: EventType }> {
  const { tenantId, definitionId, events, connectorId, mode } = await findSubscription(ledger.db, caller, id);
  if (mode === 'pull') {
    throw conflict(
      'nothing_to_test',
      text('A pull subscription sends nothing. Read its feed.', '拉取式订阅不会主动发送，请读取其事件流。'),
    );
  }
  const receiver = (await sender.readReceivers([id])).get(id) as Receiver;
  const type = chosenType ?? events[0] ?? 'instance.created';
  const eventId = `test-${crypto.randomUUID()}`;
  const event = {
    test: true,
    eventId,
    occurredAt: new Date().toISOString(),
    tenantId: formatTenant(tenantId),
    ...sampleEvent(type),
    ...(definitionId !== null && { definitionId: formatHostId(definitionId) }),
  };
  const ids = { tenantId, instanceId: String(event.instanceId), eventId, type };
  // A template drops the `test` field, so the body must not look like a real payment. The form is emptied, and its
  // fields render as null.
  const instance = { ...event.instance, serialNo: 'TEST', formData: {} };
  const rendered = receiver.template?.render(buildVariables(ids, { ...event, instance }, instance), {
    zone,
    onLookUp() {},
  });
  const body = Buffer.from(rendered ?? JSON.stringify(event));

  const result = await runTestCall(ledger.db, { connectorId, tenantId, source: 'subscription_test' }, () =>
    sender.deliver(receiver, ids, { body, jobId: 0, attempt: 1, operationKey: crypto.randomUUID() }),
  );
  if (result.ok) {
    await resetBreaker(ledger.db, subscriptionGate(id));
    ledger.db.signal(DELIVERY_JOB);
  }
  return { ...result, eventType: type };
}
