// Builds a bus from its parts. This is the only file that knows every folder.
import type { Hono } from 'hono';
import { authenticator, type HostAuthenticate } from './access/authenticate.ts';
import { accessRoutes } from './access/routes.ts';
import { BusError } from './base/errors.ts';
import type { Log } from './base/log.ts';
import { text } from './base/text.ts';
import { EndpointClient } from './connectors/http/endpoint.ts';
import { Connectors } from './connectors/manage.ts';
import { connectorRoutes } from './connectors/routes.ts';
import type { Database } from './db/database.ts';
import { sql } from './db/sql.ts';
import type { Store } from './db/store.ts';
import { dispatchJobType } from './dispatch/dispatcher.ts';
import { Publisher } from './events/publish.ts';
import { eventRoutes } from './events/routes.ts';
import { createApp } from './http/app.ts';
import { Ledger } from './jobs/ledger.ts';
import { jobRoutes } from './jobs/routes.ts';
import { Worker } from './jobs/worker.ts';
import { Guard, type Resolver } from './outbound/guard.ts';
import { HttpClient } from './outbound/http.ts';
import type { Cipher } from './secrets/cipher.ts';
import type { Settings } from './settings.ts';
import { deliveryRoutes } from './subscriptions/deliveries/routes.ts';
import { deliveryJobType } from './subscriptions/delivery.ts';
import { fanOutDeliveries } from './subscriptions/fan-out.ts';
import { Subscriptions } from './subscriptions/manage.ts';
import { Prober } from './subscriptions/prober.ts';
import { subscriptionRoutes } from './subscriptions/routes.ts';
import { Sender } from './subscriptions/sender.ts';
import { subscriptionsUsing } from './subscriptions/views.ts';

export interface Foundations {
  store: Store;
  cipher: Cipher;
  settings: Settings;
  log: Log;
  authenticate?: HostAuthenticate;
  resolver?: Resolver;
}

export interface Parts {
  db: Database;
  app: Hono;
  publisher: Publisher;
  start(): Promise<void>;
  stop(): Promise<void>;
}

export function assemble({ store, cipher, settings, log, ...host }: Foundations): Parts {
  const { db, signals } = store;
  const { timeZone, role } = settings;

  const guard = new Guard(settings.allowedHosts, host.resolver);
  const http = new HttpClient(guard);
  const endpoints = new EndpointClient(http, cipher);
  const ledger = new Ledger(db, signals, settings);
  const publisher = new Publisher(db, signals, cipher, timeZone);
  const sender = new Sender(db, cipher, endpoints, settings.deliveryTimeoutMs);

  ledger.register(dispatchJobType({ ledger, cipher, timeZone, log, fanOuts: [fanOutDeliveries] }));
  ledger.register(deliveryJobType(db, sender));

  const worker = new Worker(ledger, settings.concurrency, log);
  const background = role === 'api' ? [] : [worker, new Prober(ledger, sender, log)];

  const routes = [
    ...accessRoutes(db, timeZone),
    ...eventRoutes(db, publisher, timeZone),
    ...jobRoutes(ledger),
    ...connectorRoutes(db, new Connectors(ledger, cipher, http, [subscriptionsUsing]), timeZone),
    ...subscriptionRoutes(ledger, cipher, new Subscriptions(ledger, cipher, guard), sender),
    ...deliveryRoutes(ledger, timeZone),
  ];
  const app = createApp({
    routes: role === 'worker' ? [] : routes,
    authenticate: authenticator(db, { ...settings, authenticate: host.authenticate }),
    async checkReady() {
      await db.query(sql`select 1`);
      if (role === 'api' || worker.healthy) return;
      throw new BusError(503, 'not_ready', text('This process is not claiming jobs.', '当前进程未在领取作业。'));
    },
    log,
  });

  return {
    db,
    app,
    publisher,
    async start() {
      store.start();
      for (const part of background) part.start();
    },
    async stop() {
      await Promise.all(background.map((part) => part.stop()));
      await http.close();
      await store.close();
    },
  };
}
