import { z } from 'zod';
import type { Caller } from '../api/caller.ts';
import { byId } from '../api/fields.ts';
import { pageOf } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { type Saved, withWarnings } from '../api/saved.ts';
import type { Locale } from '../base/text.ts';
import { testResult } from '../connectors/test-call.ts';
import { eventType } from '../events/schema.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { Cipher } from '../secrets/cipher.ts';
import type { Subscriptions } from './manage.ts';
import {
  newSubscription,
  type SubscriptionView,
  subscriptionChange,
  subscriptionQuery,
  subscriptionView,
} from './schema.ts';
import type { Sender } from './sender.ts';
import { sendTestDelivery } from './test-delivery.ts';
import { getSubscription, listSubscriptions } from './views.ts';

export const SUBSCRIPTIONS_PATH = '/api/workflows/event-subscriptions';

const DAY_SEC = 24 * 60 * 60;

export const revealedSecret = z.object({
  id: z.int(),
  secret: z.string().nullable(),
  standardSecret: z.string().optional(),
  headers: z.record(z.string(), z.string()),
});

export function subscriptionRoutes(
  ledger: Ledger,
  cipher: Cipher,
  subscriptions: Subscriptions,
  sender: Sender,
): Route[] {
  const show = (caller: Caller, id: number): Promise<SubscriptionView> =>
    getSubscription(ledger.db, cipher, caller, id);
  const showSaved = async (caller: Caller, locale: Locale, saved: Saved): Promise<SubscriptionView> =>
    withWarnings(await show(caller, saved.id), saved, locale);

  return [
    route({
      method: 'GET',
      path: SUBSCRIPTIONS_PATH,
      summary: 'List subscriptions',
      access: 'workflow:event-subscription:view',
      query: subscriptionQuery,
      reply: pageOf(subscriptionView),
      handle: ({ caller, query }) => listSubscriptions(ledger.db, cipher, caller, query),
    }),
    route({
      method: 'POST',
      path: SUBSCRIPTIONS_PATH,
      summary: 'Create a subscription',
      access: 'workflow:event-subscription:create',
      body: newSubscription,
      reply: subscriptionView,
      handle: async ({ caller, locale, body }) => showSaved(caller, locale, await subscriptions.create(caller, body)),
    }),
    route({
      method: 'GET',
      path: `${SUBSCRIPTIONS_PATH}/{id}`,
      summary: 'A subscription',
      access: 'workflow:event-subscription:view',
      params: byId,
      reply: subscriptionView,
      handle: ({ caller, params }) => show(caller, params.id),
    }),
    route({
      method: 'PUT',
      path: `${SUBSCRIPTIONS_PATH}/{id}`,
      summary: 'Change the fields that are sent',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: subscriptionChange,
      reply: subscriptionView,
      handle: async ({ caller, locale, params, body }) =>
        showSaved(caller, locale, await subscriptions.update(caller, params.id, body)),
    }),
    route({
      method: 'DELETE',
      path: `${SUBSCRIPTIONS_PATH}/{id}`,
      summary: 'Delete a subscription and keep its history',
      access: 'workflow:event-subscription:delete',
      params: byId,
      reply: z.null(),
      handle: ({ caller, params }) => subscriptions.delete(caller, params.id).then(() => null),
    }),
    route({
      method: 'PATCH',
      path: `${SUBSCRIPTIONS_PATH}/{id}/toggle`,
      summary: 'Enable or disable a subscription',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: z.strictObject({ enabled: z.boolean() }),
      reply: subscriptionView,
      handle: ({ caller, params: { id }, body }) =>
        subscriptions.toggle(caller, id, body.enabled).then(() => show(caller, id)),
    }),
    ...(['pause', 'resume'] as const).map((verb) =>
      route({
        method: 'POST',
        path: `${SUBSCRIPTIONS_PATH}/{id}/${verb}`,
        summary: verb === 'pause' ? 'Hold deliveries; events still match and wait' : 'End a pause',
        access: 'workflow:event-subscription:edit',
        params: byId,
        reply: subscriptionView,
        handle: ({ caller, params: { id } }) => subscriptions[verb](caller, id).then(() => show(caller, id)),
      }),
    ),
    route({
      method: 'GET',
      path: `${SUBSCRIPTIONS_PATH}/{id}/secret`,
      summary: 'The secret and headers in the clear; audited',
      access: 'workflow:event-subscription:secret',
      params: byId,
      reply: revealedSecret,
      async handle({ caller, params: { id } }) {
        const { secret = null, headers = {}, standardSecret } = await subscriptions.revealSecrets(caller, id);
        return { id, secret, headers, standardSecret };
      },
    }),
    route({
      method: 'POST',
      path: `${SUBSCRIPTIONS_PATH}/{id}/rotate-secret`,
      summary: 'Make a new secret; the old one also signs until the grace period ends',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: z.strictObject({
        graceSec: z
          .int()
          .min(0)
          .max(30 * DAY_SEC)
          .default(DAY_SEC),
      }),
      reply: subscriptionView,
      handle: ({ caller, params: { id }, body }) =>
        subscriptions.rotateSecret(caller, id, body.graceSec).then(() => show(caller, id)),
    }),
    route({
      method: 'POST',
      path: `${SUBSCRIPTIONS_PATH}/{id}/test`,
      summary: 'Send a sample event now',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: z.strictObject({ eventType: eventType.optional() }),
      reply: testResult.extend({ eventType }),
      handle: ({ caller, params, body }) => sendTestDelivery(ledger, sender, caller, params.id, body.eventType),
    }),
  ];
}
