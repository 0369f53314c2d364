import type { Caller } from '../api/caller.ts';
import { formatHostId, formatTenant } from '../api/host-id.ts';
import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { runTestCall, type TestResult } from '../connectors/test-call.ts';
import type { Queryable } from '../db/database.ts';
import { harmlessSample } from '../events/samples.ts';
import type { EventType } from '../events/types.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { buildVariables } from '../templates/variables.ts';
import { DELIVERY_JOB } from './router.ts';
import type { Receiver, Sender } from './sender.ts';
import { findSubscription } from './views.ts';

export interface TestRequest {
  caller: Caller;
  id: number;
  eventType?: EventType;
}

interface Test {
  receiver: Receiver;
  event: Parameters<Sender['deliver']>[1] & { type: EventType };
  body: string;
}

export async function buildTest(
  db: Queryable,
  sender: Sender,
  { caller, id, eventType }: TestRequest,
  zone: string,
): Promise<Test> {
  const { tenantId, definitionId, events, mode } = await findSubscription(db, caller, id);
  if (mode === 'pull') {
    throw conflict(
      'nothing_to_test',
      text('A pull subscription sends nothing. Read its feed.', '拉取式订阅不会主动发送，请读取其事件流。'),
    );
  }
  const receiver = (await sender.readReceivers([id])).get(id) as Receiver;
  const event = {
    tenantId,
    instanceId: '0',
    eventId: `test-${crypto.randomUUID()}`,
    type: eventType ?? events[0] ?? 'instance.created',
  };
  // A receiver may overlook the marks of a test, so it names no amount either.
  const base = harmlessSample(event.type);
  const sample = { ...base, instance: { ...base.instance, title: 'TEST 测试', formData: {} } };
  const whole = {
    test: true,
    eventId: event.eventId,
    occurredAt: new Date().toISOString(),
    tenantId: formatTenant(tenantId),
    ...sample,
    ...(definitionId !== null && { definitionId: formatHostId(definitionId) }),
  };
  // With `onLookUp`, the fields of the empty form render as null.
  const rendered = receiver.template?.render(buildVariables(event, whole, sample.instance), { zone, onLookUp() {} });
  return { receiver, event, body: rendered ?? JSON.stringify(whole) };
}

/** Sends through the real sender, but without a job. If the test arrives, the breaker's pause ends. */
export async function sendTest({ db }: Ledger, sender: Sender, { receiver, event, body }: Test): Promise<TestResult> {
  const { id, tenantId, connectorId } = receiver.subscription;
  const result = await runTestCall(db, { connectorId, tenantId, source: 'subscription_test' }, () =>
    sender.deliver(receiver, event, { body, isTest: true, jobId: 0, attempt: 1, operationKey: crypto.randomUUID() }),
  );
  if (result.ok) {
    await resetBreaker(db, subscriptionGate(id));
    db.signal(DELIVERY_JOB);
  }
  return result;
}
