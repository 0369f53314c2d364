// Builds a bus from its features. This is the only file that knows them all.

import type { Hono } from 'hono';
import { alertsFeature } from './alerts/feature.ts';
import type { News } from './approvals/news.ts';
import { automationsFeature } from './automations/feature.ts';
import { BusError } from './base/errors.ts';
import { Loop } from './base/loop.ts';
import { text } from './base/text.ts';
import { bridgeFeature } from './bridge/feature.ts';
import type { BridgeHandlers } from './bridge/handlers.ts';
import { configFeature } from './config/feature.ts';
import type { CoreDeps } from './core.ts';
import { createCore } from './core.ts';
import type { Database, Writable } from './db/database.ts';
import { sql } from './db/sql.ts';
import { dispatchFeature } from './dispatch/feature.ts';
import type { Publisher } from './events/publish.ts';
import type { Feature } from './feature.ts';
import { createApp } from './http/app.ts';
import type { Ledger } from './jobs/ledger.ts';
import { Prober } from './jobs/prober.ts';
import { jobRoutes } from './jobs/routes.ts';
import type { EventHandlers } from './listeners/event-handlers.ts';
import { listenersFeature } from './listeners/feature.ts';
import { maintenanceFeature } from './maintenance/feature.ts';
import { countAttempt, metricsRoute } from './maintenance/metrics.ts';
import { peopleFeature } from './people/feature.ts';
import type { Sockets } from './people/inbox/sockets.ts';
import { reportsFeature } from './reports/feature.ts';
import type { Settings } from './settings.ts';
import { sheetsFeature } from './sheets/feature.ts';
import { type Sources, sourcesFeature } from './sources/feature.ts';
import { queueOfSourceType, type SourceTypes } from './sources/types.ts';
import { subscriptionsFeature } from './subscriptions/feature.ts';
import { deriveFacts } from './upgrade/derive-facts.ts';
import { sealOldSecrets } from './upgrade/seal-old-secrets.ts';

const SWEEP_MS = 30_000;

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

export function assemble(deps: CoreDeps, sourceTypes: SourceTypes): Parts {
  const { store, cipher, settings, log } = deps;
  const tell = (tx: Writable, news: News[]): Promise<unknown> => dispatch.writes.write(tx, news);
  const [core, foundation] = createCore(deps, {
    tell,
    sourceQueues: sourceTypes.names.map(queueOfSourceType),
    callSource: (request) => sources.call(request),
    identify: (token) => sources.identify(token),
    onAttempt(result) {
      subscriptions.stats.count(result);
      countAttempt(core.metrics, result);
    },
  });

  const subscriptions = subscriptionsFeature(core);
  const automations = automationsFeature(core);
  const people = peopleFeature(core);
  const bridge = bridgeFeature(core);
  const listeners = listenersFeature(core);
  const consumers: Feature[] = [
    subscriptions,
    automations,
    people,
    bridge,
    sheetsFeature(core),
    listeners,
    alertsFeature(core),
  ];

  const subscribers = consumers.flatMap((feature) => feature.subscribers ?? []);
  const dispatch = dispatchFeature(core, subscriptions.router, automations.chains, subscribers);
  const senders = consumers.flatMap((feature) => feature.connectorUsers ?? []);
  const sources: Sources = sourcesFeature(core, sourceTypes, dispatch.publisher, senders);
  const connectorUsers = [...senders, ...(sources.connectorUsers ?? [])];
  const resources = {
    subscriptions: subscriptions.resource,
    automations: automations.resource,
    policy: people.policy,
    sources: sources.resource,
  };
  // They start and stop in this order, so the worker starts once all else is ready.
  const features: Feature[] = [
    dispatch,
    ...consumers,
    sources,
    reportsFeature(core),
    configFeature(core, resources, connectorUsers),
    maintenanceFeature(core),
    foundation,
  ];

  for (const type of features.flatMap((feature) => feature.jobTypes ?? [])) core.ledger.register(type);
  const sweeping = new Loop('Deleting short-lived rows', SWEEP_MS, log, async () => {
    for (const sweep of features.flatMap((feature) => feature.sweeps ?? [])) await sweep(core.db);
  });
  const prober = new Prober(core.ledger, Object.assign({}, ...features.map(({ probes }) => probes)), log);
  const loops =
    settings.role === 'api' ? [] : [...features.flatMap((feature) => feature.loops ?? []), prober, sweeping];
  const servesApi = settings.role !== 'worker';
  const routes = [...features.flatMap((feature) => feature.routes ?? []), ...jobRoutes(core.apiLedger)];
  const app = createApp({
    routes: [metricsRoute(core.apiDb, core.metrics), ...(servesApi ? routes : [])],
    servesApi,
    allowedOrigins: settings.allowedOrigins,
    authenticate: core.authenticate,
    requests: core.memory.requests,
    async checkReady() {
      await core.intakeDb.query(sql`select 1`);
      if (settings.role === 'api' || core.worker.healthy) return;
      throw new BusError(503, 'not_ready', text('This process is not claiming jobs.', '当前进程未在领取作业。'));
    },
    log,
  });

  async function drain(): Promise<void> {
    await Promise.all([...loops.map((loop) => loop.stop()), ...features.map((feature) => feature.drain?.())]);
  }

  return {
    db: store.db,
    dataDir: store.dataDir,
    settings,
    app,
    ledger: core.ledger,
    publisher: dispatch.publisher,
    eventHandlers: listeners.handlers,
    bridgeHandlers: bridge.handlers,
    sockets: people.sockets,
    upgrade: () =>
      store.db.withoutTimeouts.transaction(async (tx) => {
        await sealOldSecrets(tx, cipher);
        await deriveFacts(tx, { cipher, timeZone: settings.timeZone, tell, isReadable: () => false });
      }),
    async start() {
      if (settings.oidcIssuer && !settings.publicUrl && servesApi) {
        throw new Error('Single sign-on needs ZENITH_PUBLIC_URL (publicUrl), for the provider to send people back to.');
      }
      for (const feature of features) await feature.start?.();
      for (const loop of loops) loop.start();
    },
    drain,
    async stop() {
      await drain();
      for (const feature of features) await feature.stop?.();
      await store.close();
    },
  };
}
