import type { Core } from '../core.ts';
import type { Database } from '../db/database.ts';
import type { Feature } from '../feature.ts';
import { SentBodies } from '../requests/bodies.ts';
import { deliveryRoutes } from './deliveries/routes.ts';
import { DeliveryStats, deleteOldStats, overviewRoute } from './deliveries/stats.ts';
import { deliveryJobType } from './delivery.ts';
import { FeedWaiters } from './feed/waiters.ts';
import { FeedWriter } from './feed/writer.ts';
import { feedRoute } from './feed-route.ts';
import { previewRoute } from './preview.ts';
import { subscriptionProbe } from './probe.ts';
import { Renderer } from './renderer.ts';
import type { SubscriptionResource } from './resource.ts';
import { subscriptionResource } from './resource.ts';
import { Router } from './router.ts';
import { subscriptionRoutes } from './routes.ts';
import { Sender } from './sender.ts';
import { findSubscriptionsUsing } from './views.ts';
export interface Subscriptions extends Feature {
  router: Router;
  resource: SubscriptionResource;
  stats: DeliveryStats;
}

export function subscriptionsFeature(core: Core): Subscriptions {
  const { db, apiDb, ledger, apiLedger, cipher, recent, memory, waitRules, settings, timeZone, log } = core;
  const senderOn = (on: Database): Sender => new Sender(on, cipher, core.endpoints, settings.deliveryTimeoutMs);
  const [sender, stats] = [senderOn(db), new DeliveryStats(db, log)];
  const renderer = new Renderer(db, recent, memory.sends, timeZone, waitRules);
  const waiters = new FeedWaiters(core.intakeDb, core.store.signals, log);
  const resource = subscriptionResource(core, settings.retryBaseMs);
  const sending = { sends: memory.sends, sender, renderer, bodies: new SentBodies(db), feeds: new FeedWriter(ledger) };
  return {
    router: new Router(db, waitRules),
    resource,
    stats,
    jobTypes: [deliveryJobType({ ...core, ...sending })],
    loops: [stats],
    probes: { subscription: subscriptionProbe(db, sender) },
    sweeps: [deleteOldStats],
    connectorUsers: [findSubscriptionsUsing],
    routes: [
      ...subscriptionRoutes(apiLedger, cipher, resource, senderOn(apiDb), timeZone),
      previewRoute(apiDb, memory.histories, timeZone),
      feedRoute(apiDb, waiters, memory.sends),
      ...deliveryRoutes(apiLedger, timeZone, waitRules),
      overviewRoute(apiDb),
    ],
    drain: () => waiters.stop(),
  };
}
