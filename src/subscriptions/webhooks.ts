// The deliveries of a subscription, as the OpenAPI document describes them.
import { z } from 'zod';
import { nameSchemas, pascalCase } from '../api/components.ts';
import { hostId } from '../api/host-id.ts';
import type { Webhook } from '../api/openapi.ts';
import { timeInput } from '../api/time.ts';
import { mapValues } from '../base/collections.ts';
import { schemaOf } from '../events/schema.ts';
import { EVENT_LABELS } from '../events/types.ts';
import { SIGNATURE_HEADER } from '../outbound/signature.ts';

const filledIn = {
  eventId: z.string(),
  occurredAt: timeInput,
  tenantId: hostId.nullable(),
  test: z.boolean().optional().describe('True for a sample'),
};

const headers = z.object({
  'X-Zenith-Event': z.string().describe("The event's type"),
  'X-Zenith-Event-Id': z.string().describe("The event's id"),
  'X-Zenith-Delivery-Job': z.string().describe("The id of the delivery's job"),
  'X-Zenith-Attempt': z.string().describe('The number of this attempt'),
  'X-Idempotency-Key': z.string().describe('The same for each attempt at one delivery'),
  [SIGNATURE_HEADER]: z
    .string()
    .optional()
    .describe('`t=<Unix seconds>,v1=<hex HMAC-SHA256 of "<t>.<body>">`, if the subscription signs'),
});

export const DELIVERY_WEBHOOKS = mapValues(EVENT_LABELS, ({ name }, type): Webhook => {
  const body = schemaOf(type).extend(filledIn);
  nameSchemas({ [`${pascalCase(type)}Delivery`]: body });
  return {
    name: `on${pascalCase(type)}`,
    summary: name.en,
    description: `Sent to each subscription to \`${type}\`. A subscription's \`bodyTemplate\` replaces this body.`,
    headers,
    body,
  };
});
