import { z } from 'zod';
import { storedText } from '../api/fields.ts';
import { validate } from '../api/validate.ts';
import { type Locale, text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { scrub } from '../secrets/mask.ts';
import { chatId } from './chat-apps/rules.ts';
import type { ConnectorKind, ConnectorRow } from './connector.ts';
import { connectorGate } from './connector.ts';
import { type Destination, sendMessage } from './destination.ts';
import type { Destinations } from './destinations.ts';
import { emailAddress } from './email/type.ts';
import type { Message } from './message.ts';
import { loadPhoneParser } from './sms/phone.ts';
import type { TestResult } from './test-call.ts';
import { runTestCall } from './test-call.ts';

/** With `to`, an email connector or a chat app sends a real message. An SMS connector needs `to` and `template`. */
export const connectorTest = z.strictObject({
  to: storedText(254).optional(),
  template: storedText(1600).optional(),
  params: z.record(storedText(64), storedText(256)).default({}),
});
export type ConnectorTest = z.output<typeof connectorTest>;

const TITLE = text('A test message from zenith-bus', 'zenith-bus 测试消息');
const RESULT = text('Result', '结果');
const WORKS = text('This connector works', '连接器工作正常');

export interface ConnectorTestDeps {
  db: Queryable;
  destinations: Destinations;
  readTenantPhoneRegion(tenantId: string): Promise<string>;
}

/** A test that passes closes the breaker. */
export async function testConnector(
  { db, destinations, readTenantPhoneRegion }: ConnectorTestDeps,
  row: ConnectorRow,
  input: ConnectorTest,
  locale: Locale,
): Promise<TestResult> {
  const message = await buildTestMessage(row.kind, input, locale, await readTenantPhoneRegion(row.tenantId));
  const send = (destination: Destination): Promise<Outcome> =>
    (!message.to && destination.check?.(message)) ||
    sendMessage(destination, message, { operationKey: crypto.randomUUID() });
  const call = { connectorId: row.id, tenantId: row.tenantId, source: 'connector_test' } as const;
  const result = await runTestCall(db, call, async () => {
    const outcome = await destinations.use(row, send);
    // A test belongs to no user, so an erasure could not be sure to find an address in its record.
    const addresses = message.to ? [message.to, input.to ?? ''] : [];
    return { ...outcome, errorMessage: outcome.errorMessage && scrub(outcome.errorMessage, addresses) };
  });
  if (result.ok) await resetBreaker(db, connectorGate(row.id));
  return result;
}

async function buildTestMessage(
  kind: ConnectorKind,
  input: ConnectorTest,
  locale: Locale,
  phoneRegion: string,
): Promise<Message> {
  const message: Message = { locale, title: TITLE[locale], facts: [[RESULT[locale], WORKS[locale]]] };
  if (kind === 'email') return { ...message, to: validate(emailAddress.optional(), input.to, ['to']) };
  if (kind === 'chatApp') return { ...message, to: validate(chatId.optional(), input.to, ['to']) };
  if (kind !== 'sms') return message;
  const { to, template } = validate(z.object({ to: z.string(), template: z.string().min(1) }), input);
  const parsePhone = await loadPhoneParser();
  return { ...message, to: parsePhone(to, phoneRegion, 'to'), sms: { template, params: Object.entries(input.params) } };
}
