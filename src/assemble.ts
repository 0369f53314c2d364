// Builds a bus from its parts. This is the only file that knows every folder.

import type { Hono } from 'hono';
import { authenticator, type HostAuthenticate } from './access/authenticate.ts';
import { accessRoutes } from './access/routes.ts';
import { alertRoutes, alertsUsing } from './alerts/rules.ts';
import { alertLoop } from './alerts/watch.ts';
import { Chains } from './automations/chain.ts';
import { automationJobType } from './automations/job-type.ts';
import { Automations } from './automations/manage.ts';
import { automationRoutes } from './automations/routes.ts';
import { runRoutes } from './automations/run-routes.ts';
import { automationsUsing } from './automations/views.ts';
import { BusError } from './base/errors.ts';
import type { Log } from './base/log.ts';
import { Loop } from './base/loop.ts';
import { Metrics } from './base/metrics.ts';
import { text } from './base/text.ts';
import { EndpointClient } from './connectors/http/endpoint.ts';
import { Connectors } from './connectors/manage.ts';
import { connectorRoutes } from './connectors/routes.ts';
import type { Database } from './db/database.ts';
import { sql } from './db/sql.ts';
import type { Store } from './db/store.ts';
import { dispatchJobType } from './dispatch/dispatcher.ts';
import { SubscriberCalls } from './dispatch/subscriber-calls.ts';
import { SubscriberWrites } from './dispatch/subscriber-writes.ts';
import { Publisher } from './events/publish.ts';
import { RecentEvents } from './events/recent.ts';
import { eventRoutes } from './events/routes.ts';
import { functionPort } from './host/functions.ts';
import { recordHost } from './host/gates.ts';
import type { Host } from './host/host.ts';
import { remotePort } from './host/remote.ts';
import { createApp } from './http/app.ts';
import { type AttemptResult, Ledger } from './jobs/ledger.ts';
import { Presence } from './jobs/presence.ts';
import { jobRoutes } from './jobs/routes.ts';
import { Worker } from './jobs/worker.ts';
import { backupRoute } from './maintenance/backup.ts';
import { countAttempt, metricsRoute } from './maintenance/metrics.ts';
import { Retention } from './maintenance/retention.ts';
import { inboxRoutes } from './messages/inbox-routes.ts';
import { deleteOldPushes } from './messages/pushes.ts';
import { messageJobType } from './messages/send.ts';
import { Sockets } from './messages/sockets.ts';
import { Guard, type Resolver } from './outbound/guard.ts';
import { HttpClient } from './outbound/http.ts';
import type { Cipher } from './secrets/cipher.ts';
import type { Settings } from './settings.ts';
import { archiveJobType } from './subscribers/archive/job-type.ts';
import { archiveRoutes } from './subscribers/archive/routes.ts';
import { archiveSubscriber } from './subscribers/archive/subscriber.ts';
import { BridgeHandlers } from './subscribers/bridge/handlers.ts';
import { bridgeJobType } from './subscribers/bridge/job-type.ts';
import { bridgeSubscriber } from './subscribers/bridge/subscriber.ts';
import { botRouteRoutes, botRoutesUsing } from './subscribers/chat/bot-routes.ts';
import { cardRoutes } from './subscribers/chat/feed.ts';
import { chatSubscriber } from './subscribers/chat/subscriber.ts';
import { EventHandlers } from './subscribers/handlers.ts';
import { nodeListenerSubscriber } from './subscribers/node-listeners.ts';
import { logRoute } from './subscribers/notifications/log.ts';
import { policiesUsing } from './subscribers/notifications/policy.ts';
import { policyRoutes } from './subscribers/notifications/policy-routes.ts';
import { preferenceRoutes } from './subscribers/notifications/preferences.ts';
import { recipientRoutes } from './subscribers/notifications/recipient-routes.ts';
import { smsTemplateRoutes } from './subscribers/notifications/sms-template-routes.ts';
import { smsTemplatesUsing } from './subscribers/notifications/sms-templates.ts';
import { notificationSubscriber } from './subscribers/notifications/subscriber.ts';
import { websocketSubscriber } from './subscribers/websocket.ts';
import { Confirmer } from './subscriptions/confirmer.ts';
import { deliveryRoutes } from './subscriptions/deliveries/routes.ts';
import { seriesRoute } from './subscriptions/deliveries/series.ts';
import { DeliveryTally, deleteOldStats } from './subscriptions/deliveries/tally.ts';
import { deliveryJobType } from './subscriptions/delivery.ts';
import { Subscriptions } from './subscriptions/manage.ts';
import { Prober } from './subscriptions/prober.ts';
import { Router } from './subscriptions/router.ts';
import { subscriptionRoutes } from './subscriptions/routes.ts';
import { Sender } from './subscriptions/sender.ts';
import { subscriptionsUsing } from './subscriptions/views.ts';

const SWEEP_MS = 30_000;

export interface AssembleDeps {
  store: Store;
  cipher: Cipher;
  settings: Settings;
  log: Log;
  authenticate?: HostAuthenticate;
  host?: Host;
  resolver?: Resolver;
}

export interface Parts {
  db: Database;
  /** Set for the embedded store. */
  dataDir: string | undefined;
  settings: Settings;
  app: Hono;
  ledger: Ledger;
  publisher: Publisher;
  eventHandlers: EventHandlers;
  bridgeHandlers: BridgeHandlers;
  sockets: Sockets;
  start(): Promise<void>;
  /** Takes no more work, and finishes what is in flight. The API still answers. */
  drain(): Promise<void>;
  stop(): Promise<void>;
}

export function assemble({ store, cipher, settings, log, ...given }: AssembleDeps): Parts {
  const { db, signals } = store;
  const { timeZone, role, hostUrl, hostSecret, deliveryTimeoutMs } = settings;

  const metrics = new Metrics();
  const authenticate = authenticator(db, { ...settings, authenticate: given.authenticate }, log);
  const guard = new Guard(settings.allowedHosts, given.resolver);
  const http = new HttpClient(guard);
  const endpoints = new EndpointClient(http, cipher);
  const host = hostUrl && hostSecret ? remotePort(hostUrl, hostSecret) : functionPort(given.host ?? {});
  const ledger = new Ledger(db, settings);
  const tally = new DeliveryTally(db, log);
  function observe(result: AttemptResult): void {
    tally.count(result);
    countAttempt(metrics, result);
  }
  const worker = new Worker(ledger, signals, settings.concurrency, observe, log);
  const recent = new RecentEvents(db);
  const deps = { db, ledger, worker, recent, cipher, timeZone, host, metrics, log };
  const publisher = new Publisher({ ...deps, recent: role === 'api' ? undefined : recent });
  const sender = new Sender(db, cipher, endpoints, deliveryTimeoutMs);
  const sockets = new Sockets(db, signals, authenticate, log);

  const cards = { appLink: settings.appLink, canAct: host.offers('actOnTask') };
  const bridgeHandlers = new BridgeHandlers(settings);
  const eventHandlers = new EventHandlers();
  const subscribers = [
    websocketSubscriber,
    notificationSubscriber(settings),
    chatSubscriber(cards),
    nodeListenerSubscriber(http),
    bridgeSubscriber,
    archiveSubscriber,
    eventHandlers,
  ];
  const writes = new SubscriberWrites(subscribers, deps);
  const calls = new SubscriberCalls(subscribers, metrics, log);
  const chains = new Chains(db, cipher, settings.retryBaseMs);

  ledger.register(dispatchJobType({ ...deps, router: new Router(db), chains, writes, calls }));
  ledger.register(deliveryJobType(db, recent, sender));
  ledger.register(automationJobType({ ledger, cipher, endpoints, host, timeoutMs: deliveryTimeoutMs }, chains));
  ledger.register(messageJobType(db, cipher, http));
  ledger.register(bridgeJobType(recent, bridgeHandlers, host, deliveryTimeoutMs));
  ledger.register(archiveJobType(db, settings));
  ledger.register(writes.jobType);

  const work = [
    worker,
    tally,
    new Confirmer(ledger, sender, log),
    alertLoop(ledger, log),
    ...(settings.retentionDays ? [new Retention(db, settings.retentionDays, log)] : []),
    new Prober(ledger, sender, log),
    new Loop('Deleting old pushes and statistics', SWEEP_MS, log, () =>
      deleteOldPushes(db).then(() => deleteOldStats(db)),
    ),
  ];
  const presence = new Presence(ledger, role === 'api' ? 0 : settings.concurrency, () => worker.slotsInUse, log);
  const background = [...(role === 'api' ? [] : work), sockets];

  const connectorUsers = [
    subscriptionsUsing,
    automationsUsing,
    policiesUsing,
    smsTemplatesUsing,
    botRoutesUsing,
    alertsUsing,
  ];
  const routes = [
    ...accessRoutes(db, timeZone),
    ...eventRoutes(db, publisher, timeZone),
    ...jobRoutes(ledger),
    ...connectorRoutes(db, new Connectors(ledger, cipher, http, connectorUsers), timeZone),
    ...subscriptionRoutes(ledger, cipher, new Subscriptions(ledger, cipher, guard), sender),
    ...deliveryRoutes(ledger, timeZone),
    seriesRoute(db),
    ...automationRoutes(db, new Automations(db, cipher, guard, host)),
    ...runRoutes(ledger),
    ...recipientRoutes(db),
    ...policyRoutes(db),
    ...smsTemplateRoutes(db),
    ...botRouteRoutes(db),
    logRoute(db),
    ...alertRoutes(db),
    backupRoute(store),
    ...inboxRoutes(db),
    ...preferenceRoutes(db),
    ...cardRoutes({ db, host, settings: cards, timeoutMs: deliveryTimeoutMs }),
    ...archiveRoutes(db, timeZone),
  ];
  const app = createApp({
    routes: [metricsRoute(db, metrics), ...(role === 'worker' ? [] : routes)],
    servesApi: role !== 'worker',
    authenticate,
    async checkReady() {
      await db.query(sql`select 1`);
      if (role === 'api' || worker.healthy) return;
      throw new BusError(503, 'not_ready', text('This process is not claiming jobs.', '当前进程未在领取作业。'));
    },
    log,
  });

  async function drain(): Promise<void> {
    await Promise.all(background.map((part) => part.stop()));
  }

  return {
    db,
    dataDir: store.dataDir,
    settings,
    app,
    ledger,
    publisher,
    eventHandlers,
    bridgeHandlers,
    sockets,
    async start() {
      await recordHost(db, host, settings);
      await bridgeHandlers.record(db);
      store.start();
      presence.start();
      for (const part of background) part.start();
    },
    drain,
    async stop() {
      await drain();
      await calls.stop();
      await Promise.all([http.close(), host.close()]);
      await Promise.all([presence.stop(), publisher.settled()]);
      await store.close();
    },
  };
}
