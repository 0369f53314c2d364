// Builds a bus from its parts. This is the only file that knows every folder.

import type { Hono } from 'hono';
import { createAuthenticator, type HostAuthenticate } from './access/authenticate.ts';
import { deleteOldCreations } from './access/creations.ts';
import { accessRoutes } from './access/routes.ts';
import { deleteOldSessions } from './access/sessions.ts';
import { signInRoutes } from './access/sign-in.ts';
import { alertRules, findAlertRulesUsing } from './alerts/rules.ts';
import { createAlertLoop } from './alerts/watch.ts';
import type { News } from './approvals/news.ts';
import { Reader } from './approvals/reader.ts';
import { deleteOldReadingJobs, readingJobType, readingLoop } from './approvals/reading-job.ts';
import { Chains } from './automations/chain.ts';
import { automationJobType } from './automations/job-type.ts';
import { automationResource } from './automations/resource.ts';
import { automationRoutes, runRoutes } from './automations/routes.ts';
import { findAutomationsUsing } from './automations/views.ts';
import { BusError } from './base/errors.ts';
import type { Log } from './base/log.ts';
import { Loop } from './base/loop.ts';
import { MemoryBudget } from './base/memory.ts';
import { Metrics } from './base/metrics.ts';
import { text } from './base/text.ts';
import { BridgeHandlers } from './bridge/handlers.ts';
import { bridgeJobType, bridgeSubscriber } from './bridge/job-type.ts';
import { configRoutes } from './config/routes.ts';
import { Destinations } from './connectors/destinations.ts';
import { EndpointClient } from './connectors/endpoint.ts';
import { connectorResource } from './connectors/resource.ts';
import { connectorRoutes } from './connectors/routes.ts';
import type { Database, Writable } from './db/database.ts';
import { sql } from './db/sql.ts';
import type { Store } from './db/store.ts';
import { dispatchJobType } from './dispatch/dispatcher.ts';
import { planAtPublish } from './dispatch/fan-out.ts';
import { SubscriberCalls } from './dispatch/subscriber-calls.ts';
import { SubscriberWrites } from './dispatch/subscriber-writes.ts';
import { Publisher } from './events/publish.ts';
import { RecentEvents } from './events/recent.ts';
import { eventRoutes } from './events/routes.ts';
import { traceAttempts } from './events/traces.ts';
import { createFunctionPort } from './host/functions.ts';
import { saveHostGates } from './host/gates.ts';
import type { Host } from './host/host.ts';
import { createRemotePort } from './host/remote.ts';
import { createApp } from './http/app.ts';
import { Confirmer } from './jobs/confirmer.ts';
import { Heartbeat } from './jobs/heartbeat.ts';
import { Ledger } from './jobs/ledger.ts';
import { jobRoutes } from './jobs/routes.ts';
import type { AroundJob } from './jobs/runner.ts';
import { Worker } from './jobs/worker.ts';
import { EventHandlers } from './listeners/event-handlers.ts';
import { nodeListenerSubscriber } from './listeners/node-listeners.ts';
import { backupRoute } from './maintenance/backup.ts';
import { countAttempt, metricsRoute } from './maintenance/metrics.ts';
import { recoveryRoutes } from './maintenance/recovery.ts';
import { Retention } from './maintenance/retention.ts';
import { Guard, NO_GUARD, type Resolver } from './outbound/guard.ts';
import { HttpClient } from './outbound/http.ts';
import { EgressProxy } from './outbound/proxy.ts';
import { policyResource, policyRoutes } from './people/admin/policy-routes.ts';
import { preferenceRoutes } from './people/admin/preference-routes.ts';
import { recipientRoutes } from './people/admin/routes.ts';
import { botRoutes, botRoutesUsing } from './people/bots/bot-routes.ts';
import { renewalLoop } from './people/chat/renewal.ts';
import { chatSubscriber } from './people/chat/subscriber.ts';
import { chatUpdateJobType } from './people/chat/updates.ts';
import { chatCallbackRoutes } from './people/decisions/chat-callback.ts';
import { decisionJobType } from './people/decisions/decision-job.ts';
import { cardRoutes } from './people/decisions/routes.ts';
import { policiesUsing, readPolicy } from './people/directory/policy.ts';
import { deleteOldPushes } from './people/inbox/pushes.ts';
import { inboxRoutes } from './people/inbox/routes.ts';
import { Sockets } from './people/inbox/sockets.ts';
import { websocketSubscriber } from './people/inbox/subscriber.ts';
import { messageJobType } from './people/messages.ts';
import { recipientMessageHooks } from './people/notices/before-send.ts';
import { digestLoop } from './people/notices/digests.ts';
import { notificationLogRoute } from './people/notices/log.ts';
import { reminderLoop } from './people/notices/reminders.ts';
import { smsTemplateRoutes, smsTemplatesUsing } from './people/notices/sms-templates.ts';
import { notificationSubscriber } from './people/notices/subscriber.ts';
import { notificationTemplateRoutes } from './people/notices/template-routes.ts';
import { instanceRoutes } from './reports/instances/routes.ts';
import { SentBodies } from './requests/bodies.ts';
import type { Cipher } from './secrets/cipher.ts';
import type { Settings } from './settings.ts';
import { archiveJobType, archiveSubscriber } from './sheets/job-type.ts';
import { archiveRoutes } from './sheets/routes.ts';
import { deliveryRoutes } from './subscriptions/deliveries/routes.ts';
import { DeliveryStats, deleteOldStats, overviewRoute } from './subscriptions/deliveries/stats.ts';
import { deliveryJobType } from './subscriptions/delivery.ts';
import { FeedWaiters } from './subscriptions/feed/waiters.ts';
import { FeedWriter } from './subscriptions/feed/writer.ts';
import { feedRoute } from './subscriptions/feed-route.ts';
import { previewRoute } from './subscriptions/preview.ts';
import { Prober } from './subscriptions/prober.ts';
import { Renderer } from './subscriptions/renderer.ts';
import { subscriptionResource } from './subscriptions/resource.ts';
import { Router } from './subscriptions/router.ts';
import { subscriptionRoutes } from './subscriptions/routes.ts';
import { Sender } from './subscriptions/sender.ts';
import { findSubscriptionsUsing } from './subscriptions/views.ts';
import { deriveFacts } from './upgrade/derive-facts.ts';
import { sealOldSecrets } from './upgrade/seal-old-secrets.ts';

const SWEEP_MS = 30_000;
/** Background work that meets a lock gives its connection back, and tries again. */
const WORK_LOCK_MS = 1_000;

export interface AssembleDeps {
  store: Store;
  cipher: Cipher;
  settings: Settings;
  log: Log;
  authenticate?: HostAuthenticate;
  host?: Host;
  resolver?: Resolver;
  now?(): Date;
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
  /** Completes the migrations. Call it first. */
  upgrade(): Promise<void>;
  start(): Promise<void>;
  /** Takes no more work, and finishes what is in flight. The API still answers. */
  drain(): Promise<void>;
  stop(): Promise<void>;
}

export function assemble({ store, cipher, settings, log, ...given }: AssembleDeps): Parts {
  const { signals } = store;
  const db = store.db.withTimeouts({ lockMs: WORK_LOCK_MS });
  // Requests can hold two thirds of the connections, so the ledger always has the rest.
  // Publishing and signing in have a third of their own, which slow reports cannot take.
  const [intakeDb, apiDb] = [store.db.withShare(1 / 3), store.db.withShare(1 / 3)];
  const memory = new MemoryBudget();
  const { timeZone, isZoneGuessed, role, hostUrl, hostSecret, deliveryTimeoutMs } = settings;

  const metrics = new Metrics();
  const proxy = settings.proxyUrl ? new EgressProxy(settings.proxyUrl, settings.noProxy) : undefined;
  const http = new HttpClient({ guard: new Guard(settings.allowedHosts, given.resolver), proxy });
  const unguardedHttp = new HttpClient({ guard: NO_GUARD, proxy });
  const fetch = unguardedHttp.fetcher(deliveryTimeoutMs);
  const authenticate = createAuthenticator(intakeDb, settings, { fetch, authenticate: given.authenticate, log });
  const destinations = new Destinations(http, cipher);
  const endpoints = new EndpointClient(http, destinations);
  const host = hostUrl && hostSecret ? createRemotePort(hostUrl, hostSecret) : createFunctionPort(given.host ?? {});
  const ledger = new Ledger(db, settings);
  const deliveryStats = new DeliveryStats(db, log);
  const traced = traceAttempts(db);
  const aroundJob: AroundJob = async (job, attempt) => {
    const result = await traced(job, attempt);
    deliveryStats.count(result);
    countAttempt(metrics, result);
    return result;
  };
  const worker = new Worker(ledger, signals, settings.concurrency, aroundJob, log);
  const recent = new RecentEvents(db, memory.sends);
  const deps = { db, ledger, worker, recent, cipher, timeZone, isZoneGuessed, host, memory, metrics, log };
  const tell = (tx: Writable, news: News[]): Promise<unknown> => writes.write(tx, news);
  const reader = new Reader({ ...deps, retryBaseMs: settings.retryBaseMs, tell });
  const waitRules = {
    retryBaseMs: settings.retryBaseMs,
    isReadable: (tenantId: string) => reader.isReadable(tenantId),
  };
  const router = new Router(db, waitRules);
  const chains = new Chains(db, cipher, settings.retryBaseMs, timeZone);
  const publisher = new Publisher({
    ...deps,
    planFanOut: planAtPublish({ router, chains }),
    db: intakeDb,
    requests: memory.requests,
    recent: role === 'api' ? undefined : recent,
  });
  const sender = new Sender(db, cipher, endpoints, deliveryTimeoutMs);
  const renderer = new Renderer(db, recent, memory.sends, timeZone, waitRules);
  const bodies = new SentBodies(db);
  const feedWaiters = new FeedWaiters(intakeDb, signals, log);
  const sockets = new Sockets(intakeDb, signals, authenticate, log);

  const cards = { appLink: settings.appLink, canAct: host.offers('actOnTask') };
  const notifying = { appLink: settings.appLink, timeZone, now: given.now ?? (() => new Date()) };
  const bridgeHandlers = new BridgeHandlers(settings);
  const eventHandlers = new EventHandlers(recent);
  const subscribers = [
    websocketSubscriber,
    notificationSubscriber(notifying),
    chatSubscriber(cards),
    nodeListenerSubscriber(db, http),
    bridgeSubscriber,
    archiveSubscriber,
    eventHandlers,
  ];
  const writes = new SubscriberWrites(subscribers, deps);
  const calls = new SubscriberCalls(subscribers, memory, metrics, log);

  ledger.register(dispatchJobType({ ...deps, router, reader, chains, writes, calls }));
  ledger.register(
    deliveryJobType({
      db,
      recent,
      sends: memory.sends,
      sender,
      renderer,
      bodies,
      feeds: new FeedWriter(ledger),
      waitRules,
    }),
  );
  const actionParts = { ledger, cipher, endpoints, bodies, host, timeoutMs: deliveryTimeoutMs };
  ledger.register(automationJobType(actionParts, chains, memory.sends));
  ledger.register(messageJobType(db, destinations, recipientMessageHooks(db, notifying)));
  ledger.register(chatUpdateJobType(db, destinations));
  ledger.register(bridgeJobType(recent, bridgeHandlers, host, deliveryTimeoutMs));
  ledger.register(decisionJobType(db, host, reader, cards, deliveryTimeoutMs));
  ledger.register(readingJobType(reader, host, deliveryTimeoutMs));
  ledger.register(archiveJobType(db, memory.histories, settings));
  ledger.register(writes.jobType);

  const work = [
    worker,
    deliveryStats,
    new Confirmer(ledger, log),
    createAlertLoop(ledger, log),
    reminderLoop(db, notifying, log),
    readingLoop(db, reader, log),
    digestLoop(db, notifying, log),
    renewalLoop(db, log),
    ...(settings.retentionDays ? [new Retention(db, settings.retentionDays, log)] : []),
    new Prober(ledger, sender, log),
    new Loop('Deleting short-lived rows', SWEEP_MS, log, async () => {
      for (const sweep of [
        deleteOldPushes,
        deleteOldStats,
        deleteOldCreations,
        deleteOldSessions,
        deleteOldReadingJobs,
      ])
        await sweep(db);
    }),
  ];
  const heartbeat = new Heartbeat(ledger, role === 'api' ? 0 : settings.concurrency, () => worker.slotsInUse, log);
  const decisionsOnly = { start: () => worker.startWithoutClaims(), stop: () => worker.stop() };
  const background = [...(role === 'api' ? [decisionsOnly] : work), sockets];

  const connectorUsers = [
    findSubscriptionsUsing,
    findAutomationsUsing,
    policiesUsing,
    smsTemplatesUsing,
    botRoutesUsing,
    findAlertRulesUsing,
  ];
  const readTenantPhoneRegion = async (tenantId: string): Promise<string> =>
    (await readPolicy(apiDb, tenantId)).phoneRegion;
  const cardDeps = { db: apiDb, worker, settings: cards, hostRules: settings };
  const apiLedger = ledger.on(apiDb);
  const resources = {
    connectors: connectorResource(cipher, http, connectorUsers),
    subscriptions: subscriptionResource(cipher, http, settings.retryBaseMs),
    automations: automationResource(cipher, http, host),
    policy: policyResource(notifying),
  };
  const routes = [
    ...configRoutes(apiDb, resources),
    ...accessRoutes(apiDb, timeZone),
    ...signInRoutes({ db: intakeDb, cipher, settings, fetch, log }),
    ...eventRoutes(apiDb, publisher, timeZone),
    ...jobRoutes(apiLedger),
    ...connectorRoutes({ db: apiDb, destinations, settings, readTenantPhoneRegion }, resources.connectors),
    ...subscriptionRoutes(
      apiLedger,
      cipher,
      resources.subscriptions,
      new Sender(apiDb, cipher, endpoints, deliveryTimeoutMs),
      timeZone,
    ),
    previewRoute(apiDb, memory.histories, timeZone),
    feedRoute(apiDb, feedWaiters, memory.sends),
    ...deliveryRoutes(apiLedger, timeZone),
    overviewRoute(apiDb),
    ...automationRoutes(apiDb, resources.automations),
    ...runRoutes(apiLedger),
    ...recipientRoutes(apiLedger),
    ...policyRoutes(apiDb, resources.policy),
    ...notificationTemplateRoutes(apiDb, timeZone),
    ...smsTemplateRoutes(apiDb),
    ...botRoutes.routes(apiDb),
    notificationLogRoute(apiDb),
    ...alertRules.routes(apiDb),
    backupRoute({ ...store, db: apiDb }),
    ...recoveryRoutes(apiDb),
    ...inboxRoutes(apiDb),
    ...preferenceRoutes(apiDb, notifying),
    ...cardRoutes(cardDeps),
    // A vendor waits only seconds, so slow reports must not hold its connection.
    ...chatCallbackRoutes({ ...cardDeps, db: intakeDb }, cipher),
    ...archiveRoutes(apiDb, memory.histories, settings),
    ...instanceRoutes(apiDb, memory.histories, timeZone),
  ];
  const app = createApp({
    routes: [metricsRoute(apiDb, metrics), ...(role === 'worker' ? [] : routes)],
    servesApi: role !== 'worker',
    authenticate,
    requests: memory.requests,
    async checkReady() {
      await intakeDb.query(sql`select 1`);
      if (role === 'api' || worker.healthy) return;
      throw new BusError(503, 'not_ready', text('This process is not claiming jobs.', '当前进程未在领取作业。'));
    },
    log,
  });

  async function drain(): Promise<void> {
    await Promise.all([...background, feedWaiters].map((part) => part.stop()));
  }

  return {
    db: store.db,
    dataDir: store.dataDir,
    settings,
    app,
    ledger,
    publisher,
    eventHandlers,
    bridgeHandlers,
    sockets,
    upgrade: () =>
      store.db.withoutTimeouts.transaction(async (tx) => {
        await sealOldSecrets(tx, cipher);
        await deriveFacts(tx, { cipher, timeZone, tell, isReadable: () => false });
      }),
    async start() {
      if (settings.oidcIssuer && !settings.publicUrl && role !== 'worker') {
        throw new Error('Single sign-on needs ZENITH_PUBLIC_URL (publicUrl), for the provider to send people back to.');
      }
      await saveHostGates(store.db, host, settings);
      await bridgeHandlers.record(store.db);
      store.start();
      heartbeat.start();
      for (const part of background) part.start();
    },
    drain,
    async stop() {
      await drain();
      await calls.stop();
      await Promise.all([destinations.close(), http.close(), unguardedHttp.close(), host.close()]);
      await Promise.all([heartbeat.stop(), publisher.settled()]);
      await store.close();
    },
  };
}
