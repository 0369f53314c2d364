// What all features stand on: the database's shares, the ledger and its worker, the ways out, and the engine's reader.

import type { Authenticate, HostAuthenticate, Identify } from './access/authenticate.ts';
import { createAuthenticator } from './access/authenticate.ts';
import { deleteOldCreations } from './access/creations.ts';
import { accessRoutes } from './access/routes.ts';
import { deleteOldSessions } from './access/sessions.ts';
import { signInRoutes } from './access/sign-in.ts';
import type { ReaderDeps } from './approvals/reader.ts';
import { Reader } from './approvals/reader.ts';
import { deleteOldReadingJobs, readingJobType, readingLoop } from './approvals/reading-job.ts';
import type { WaitRules } from './approvals/waiting.ts';
import type { Log } from './base/log.ts';
import { MemoryBudget } from './base/memory.ts';
import { Metrics } from './base/metrics.ts';
import { Destinations } from './connectors/destinations.ts';
import { EndpointClient } from './connectors/endpoint.ts';
import { connectorProbe } from './connectors/probe.ts';
import type { ConnectorTypes } from './connectors/types.ts';
import { queueOfType } from './connectors/types.ts';
import type { Database } from './db/database.ts';
import type { Store } from './db/store.ts';
import { RecentEvents } from './events/recent.ts';
import { traceAttempts } from './events/traces.ts';
import type { Feature } from './feature.ts';
import { createFunctionPort } from './host/functions.ts';
import { saveHostGates } from './host/gates.ts';
import type { Host, HostPort } from './host/host.ts';
import { createRemotePort } from './host/remote.ts';
import { Confirmer } from './jobs/confirmer.ts';
import { Heartbeat } from './jobs/heartbeat.ts';
import type { AttemptResult } from './jobs/ledger.ts';
import { Ledger } from './jobs/ledger.ts';
import type { AroundJob } from './jobs/runner.ts';
import { Worker } from './jobs/worker.ts';
import type { Resolver } from './outbound/guard.ts';
import { Guard, NO_GUARD } from './outbound/guard.ts';
import { HttpClient } from './outbound/http.ts';
import { EgressProxy } from './outbound/proxy.ts';
import type { Cipher } from './secrets/cipher.ts';
import type { Settings } from './settings.ts';

/** Background work that meets a lock gives its connection back, and tries again. */
const WORK_LOCK_MS = 1_000;

export interface CoreDeps {
  store: Store;
  cipher: Cipher;
  settings: Settings;
  log: Log;
  types: ConnectorTypes;
  authenticate?: HostAuthenticate;
  host?: Host;
  resolver?: Resolver;
  now?(): Date;
}

export interface Core
  extends Pick<CoreDeps, 'store' | 'cipher' | 'settings' | 'log' | 'types'>,
    Pick<Settings, 'timeZone' | 'isZoneGuessed'> {
  /** For background work. */
  db: Database;
  /** For publishing and signing in, which slow reports must not hold up. */
  intakeDb: Database;
  apiDb: Database;
  ledger: Ledger;
  apiLedger: Ledger;
  worker: Worker;
  memory: MemoryBudget;
  metrics: Metrics;
  recent: RecentEvents;
  reader: Reader;
  /** What it finds counts as imported, and so disturbs nobody. */
  importReader: Reader;
  waitRules: WaitRules;
  http: HttpClient;
  destinations: Destinations;
  endpoints: EndpointClient;
  host: HostPort;
  authenticate: Authenticate;
  now(): Date;
}

interface Hooks extends Pick<ReaderDeps, 'tell'> {
  /** Told of every attempt that ends in this process. */
  onAttempt(result: AttemptResult): void;
  /** A source answers the host port for its own instances, and may know its own users' tokens. */
  sourceQueues: string[];
  callSource: HostPort['call'];
  identify: Identify;
}

/** Gives the core, and what it adds to a bus itself. */
export function createCore({ store, cipher, settings, log, types, ...given }: CoreDeps, hooks: Hooks): [Core, Feature] {
  const { timeZone, isZoneGuessed, retryBaseMs, hostUrl, hostSecret, deliveryTimeoutMs } = settings;
  const db = store.db.withTimeouts({ lockMs: WORK_LOCK_MS });
  // Requests can hold two thirds of the connections, so the ledger always has the rest.
  const [intakeDb, apiDb] = [store.db.withShare(1 / 3), store.db.withShare(1 / 3)];
  const [memory, metrics] = [new MemoryBudget(), new Metrics()];

  const proxy = settings.proxyUrl ? new EgressProxy(settings.proxyUrl, settings.noProxy) : undefined;
  const http = new HttpClient({ guard: new Guard(settings.allowedHosts, given.resolver), proxy });
  const unguardedHttp = new HttpClient({ guard: NO_GUARD, proxy });
  const fetch = unguardedHttp.fetcher(deliveryTimeoutMs);
  const destinations = new Destinations(http, cipher, types);
  const ownHost = hostUrl && hostSecret ? createRemotePort(hostUrl, hostSecret) : createFunctionPort(given.host ?? {});
  const host: HostPort = {
    ...ownHost,
    sourceQueues: hooks.sourceQueues,
    call: (request) => (request.sourceId ? hooks.callSource(request) : ownHost.call(request)),
  };

  const connectorTypes = types.added.map(({ name }) => name);
  const ledger = new Ledger(db, { ...settings, parentQueues: connectorTypes.map(queueOfType) });
  const traced = traceAttempts(db);
  const aroundJob: AroundJob = async (job, attempt) => {
    const result = await traced(job, attempt);
    hooks.onAttempt(result);
    return result;
  };
  const worker = new Worker(ledger, store.signals, settings.concurrency, aroundJob, log);
  const slots = settings.role === 'api' ? 0 : settings.concurrency;
  const heartbeat = new Heartbeat(ledger, { slots, slotsInUse: () => worker.slotsInUse, connectorTypes }, log);
  const reading = { db, cipher, host, log, timeZone, retryBaseMs };
  const reader = new Reader({ ...reading, tell: hooks.tell });
  const importReader = new Reader({
    ...reading,
    tell: (tx, news) =>
      hooks.tell(
        tx,
        news.map((each) => ({ ...each, imported: true })),
      ),
  });

  const core: Core = {
    ...{ store, cipher, settings, log, types, timeZone, isZoneGuessed, db, intakeDb, apiDb },
    ...{ ledger, worker, memory, metrics, reader, importReader, http, destinations, host },
    apiLedger: ledger.on(apiDb),
    recent: new RecentEvents(db, memory.sends),
    waitRules: { retryBaseMs, isReadable: (owner) => reader.isReadable(owner) },
    endpoints: new EndpointClient(http, destinations),
    authenticate: createAuthenticator(intakeDb, settings, {
      fetch,
      authenticate: given.authenticate,
      identify: hooks.identify,
      log,
    }),
    now: given.now ?? (() => new Date()),
  };
  const feature: Feature = {
    jobTypes: [readingJobType(db, reader, host, deliveryTimeoutMs)],
    loops: [new Confirmer(ledger, log), readingLoop(db, reader, log)],
    probes: { connector: connectorProbe(db, destinations) },
    sweeps: [deleteOldCreations, deleteOldSessions, deleteOldReadingJobs],
    routes: [...accessRoutes(apiDb, timeZone), ...signInRoutes({ db: intakeDb, cipher, settings, fetch, log })],
    async start() {
      await saveHostGates(store.db, host, settings);
      store.start();
      heartbeat.start();
      if (slots > 0) worker.start();
      else worker.startWithoutClaims();
    },
    drain: () => worker.stop(),
    stop: () =>
      Promise.all([destinations.close(), http.close(), unguardedHttp.close(), host.close(), heartbeat.stop()]),
  };
  return [core, feature];
}
