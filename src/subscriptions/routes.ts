import { z } from 'zod';
import { audit } from '../access/audit.ts';
import { actOnResource } from '../access/resource.ts';
import { resourceRoutes } from '../access/resource-routes.ts';
import type { Caller } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { byId } from '../api/fields.ts';
import { crudPermissions } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { testResult } from '../connectors/test-call.ts';
import type { Writable } from '../db/database.ts';
import { eventType } from '../events/schema.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { standardSecretOf } from '../outbound/signature.ts';
import { shownBody } from '../requests/options.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { rotateSecret, setEnabled, setPaused } from './actions.ts';
import type { SubscriptionResource } from './resource.ts';
import type { SubscriptionRow } from './schema.ts';
import {
  newSubscription,
  type SubscriptionView,
  subscriptionChange,
  subscriptionQuery,
  subscriptionView,
} from './schema.ts';
import { openSecrets } from './secrets.ts';
import type { Sender } from './sender.ts';
import { buildTest, sendTest } from './test-delivery.ts';
import { findSubscription, getSubscription, listSubscriptions } from './views.ts';

export const SUBSCRIPTIONS_PATH = '/api/workflows/event-subscriptions';

const DAY_SEC = 24 * 60 * 60;

export const revealedSecret = z.object({
  id: z.int(),
  secret: z.string().nullable(),
  standardSecret: z.string().optional(),
  headers: z.record(z.string(), z.string()),
  url: z.string().nullable(),
  confirmUrl: z.string().nullable(),
});
nameSchemas({ SubscriptionSecret: revealedSecret });

export function subscriptionRoutes(
  ledger: Ledger,
  cipher: Cipher,
  resource: SubscriptionResource,
  sender: Sender,
  zone: string,
): Route[] {
  const { db } = ledger;
  const show = (caller: Caller, id: number): Promise<SubscriptionView> => getSubscription(db, cipher, caller, id);
  const actAndShow = (
    caller: Caller,
    id: number,
    verb: string,
    action: (tx: Writable, row: SubscriptionRow) => Promise<void>,
  ): Promise<SubscriptionView> =>
    actOnResource(db, resource, caller, { id }, verb, action).then(() => show(caller, id));

  return [
    ...resourceRoutes(db, resource, {
      path: SUBSCRIPTIONS_PATH,
      access: crudPermissions('event-subscription'),
      query: subscriptionQuery,
      create: newSubscription,
      change: subscriptionChange,
      view: subscriptionView,
      list: (caller, query) => listSubscriptions(db, cipher, caller, query),
      get: show,
    }),
    route({
      method: 'PATCH',
      path: `${SUBSCRIPTIONS_PATH}/{id}/toggle`,
      name: 'toggleSubscription',
      summary: 'Enable or disable a subscription',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: z.strictObject({ enabled: z.boolean() }),
      reply: subscriptionView,
      handle: ({ caller, params: { id }, body }) =>
        actAndShow(caller, id, body.enabled ? 'enable' : 'disable', (tx, row) => setEnabled(tx, row, body.enabled)),
    }),
    ...(['pause', 'resume'] as const).map((verb) =>
      route({
        method: 'POST',
        path: `${SUBSCRIPTIONS_PATH}/{id}/${verb}`,
        name: `${verb}Subscription`,
        summary: verb === 'pause' ? 'Hold deliveries; events still match and wait' : 'End a pause',
        access: 'workflow:event-subscription:edit',
        params: byId,
        reply: subscriptionView,
        handle: ({ caller, params: { id } }) =>
          actAndShow(caller, id, verb, (tx, row) => setPaused(tx, row, verb === 'pause')),
      }),
    ),
    route({
      method: 'GET',
      path: `${SUBSCRIPTIONS_PATH}/{id}/secret`,
      name: 'revealSubscriptionSecret',
      summary: 'The secret, headers and URLs in the clear; audited',
      access: 'workflow:event-subscription:secret',
      params: byId,
      reply: revealedSecret,
      async handle({ caller, params: { id } }) {
        const row = await findSubscription(db, caller, id);
        await audit(db, caller, 'subscription.viewSecret', row, { name: row.name });
        const { secret = null, headers = {}, urls = row } = openSecrets(row, cipher);
        const standardSecret = row.standardWebhooks && secret ? standardSecretOf(secret) : undefined;
        return { id, secret, headers, standardSecret, url: urls.url || null, confirmUrl: urls.confirmUrl };
      },
    }),
    route({
      method: 'POST',
      path: `${SUBSCRIPTIONS_PATH}/{id}/rotate-secret`,
      name: 'rotateSubscriptionSecret',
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
        actAndShow(caller, id, 'rotateSecret', (tx, row) => rotateSecret(tx, row, body.graceSec, cipher)),
    }),
    route({
      method: 'POST',
      path: `${SUBSCRIPTIONS_PATH}/{id}/test`,
      name: 'testSubscription',
      summary: 'Send a sample event now',
      access: 'workflow:event-subscription:edit',
      params: byId,
      body: z.strictObject({ eventType: eventType.optional() }),
      reply: testResult.extend({ eventType }),
      async handle({ caller, params, body }) {
        const test = await buildTest(db, sender, { caller, ...params, ...body }, zone);
        return { ...(await sendTest(ledger, sender, test)), eventType: test.event.type };
      },
    }),
    route({
      method: 'GET',
      path: `${SUBSCRIPTIONS_PATH}/{id}/test-body`,
      name: 'getSubscriptionTestBody',
      summary: 'The body that a test would send',
      access: 'workflow:event-subscription:edit',
      params: byId,
      query: z.object({ eventType: eventType.optional() }),
      reply: z.object({ body: shownBody }),
      handle: ({ caller, params, query }) => buildTest(db, sender, { caller, ...params, ...query }, zone),
    }),
  ];
}
