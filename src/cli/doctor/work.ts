// The doctor's checks of workers, connector types, certificates, sources and dead jobs, which it reads from the
// database or asks of a service.

import type { z } from 'zod';
import type { callerView } from '../../access/routes.ts';
import { CERTIFICATE_WARNING_DAYS } from '../../alerts/certificates.ts';
import { COMMAND_LINE } from '../../api/caller.ts';
import type { Page } from '../../api/paging.ts';
import { groupBy } from '../../base/collections.ts';
import { VERSION } from '../../base/package.ts';
import { isBuiltIn } from '../../connectors/types.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { releaseOf } from '../../jobs/heartbeat.ts';
import { readRuntimeStatus } from '../../jobs/statistics.ts';
import { SOURCES_PATH } from '../../sources/schema.ts';
import { apiClient, type CallApi, type ClientFlags } from '../client.ts';
import { loadPlugins } from '../plugins.ts';
import { type Finding, fault, ok, type Report, warning } from './finding.ts';
import { checkSources, readSources, type Source } from './sources.ts';

const DAY_MS = 24 * 60 * 60 * 1000;

interface Connector {
  id: number;
  name: string;
  type: string;
  status: string;
  certExpiresAt: Date | string | null;
}

interface Worker {
  name: string;
  slots: number;
  connectorTypes: string[];
}

export interface WorkSource {
  status(): Promise<{ workers: Worker[]; dead: number }>;
  connectors(): Promise<Connector[]>;
  sources(): Promise<Source[]>;
  /** Those that only serve the API. */
  others?(): Promise<Worker[]>;
}

export function databaseWorkSource(db: Queryable): WorkSource {
  return {
    status: () => readRuntimeStatus(db, COMMAND_LINE),
    others: () => db.query(sql`select * from zenith_bus.processes where slots = 0 and alive_until > now()`),
    connectors: () =>
      db.query(sql`select id, name, type, status, cert_expires_at from zenith_bus.connectors order by id`),
    sources: () => readSources(db),
  };
}

export async function serviceWorkSource(service: ClientFlags): Promise<WorkSource> {
  const call = apiClient(service);
  const { platform } = await call<z.output<typeof callerView>>('GET', '/api/access/me');
  if (!platform) throw new Error("It is a tenant's, which does not see the whole installation.");
  return {
    status: () => call('GET', '/api/workflows/engine/jobs/runtime-status'),
    connectors: () => listAll(call, '/api/workflows/connectors'),
    sources: () => listAll(call, SOURCES_PATH),
  };
}

async function listAll<Row>(call: CallApi, path: string): Promise<Row[]> {
  const rows: Row[] = [];
  for (let page = 1; ; page += 1) {
    const { list } = await call<Page<Row>>('GET', `${path}?pageSize=200&page=${page}`);
    if (list.length === 0) return rows;
    rows.push(...list);
  }
}

/** With `isStopped`, a worker that is still listed was killed, and its lease has yet to lapse. */
export async function checkWork(
  source: WorkSource,
  isStopped: boolean,
  plugins: string[],
  report: Report,
): Promise<void> {
  const status = source.status();
  // This prevents an unhandled rejection. Each check that awaits the status reports the failure.
  status.catch(() => {});
  await report('Workers', async () =>
    isStopped
      ? warning('The service is stopped.', 'Start `zenith-bus serve`.')
      : checkWorkers((await status).workers.map(({ name }) => name)),
  );
  await report('Connector types', async () => {
    const own = (await loadPlugins(plugins)).map(({ name }) => name);
    const alive = isStopped ? [] : (await status).workers;
    const workers =
      alive.length > 0 ? alive : [{ name: 'a worker with these settings', slots: 1, connectorTypes: own }];
    return checkTypes(await source.connectors(), [...workers, ...((await source.others?.()) ?? [])]);
  });
  await report('Certificates', async () => checkCertificates(await source.connectors()));
  await report('Sources', async () => checkSources(await source.sources(), isStopped));
  await report('Dead jobs', async () => {
    const { dead } = await status;
    const remedy = 'Retry, confirm or cancel them in the console: see docs/repair-a-delivery.md.';
    return dead > 0 ? warning(`Jobs that need a person: ${dead}.`, remedy) : ok('None.');
  });
}

function checkWorkers(names: string[]): Finding {
  if (names.length === 0) {
    return fault('None is alive, so nothing is sent.', 'Start `zenith-bus serve` with ZENITH_ROLE all or worker.');
  }
  const others = names.filter((name) => releaseOf(name) !== VERSION);
  return others.length > 0
    ? warning(`Not on this release, ${VERSION}: ${others.join(', ')}.`, 'Finish the upgrade: see docs/upgrading.md.')
    : ok(`${names.length} alive: ${names.join(', ')}.`);
}

function checkTypes(connectors: Connector[], processes: Worker[]): Finding[] {
  const added = groupBy(
    connectors.filter(({ type }) => !isBuiltIn(type)),
    ({ type }) => type,
  );
  const problems = [...added].flatMap(([type, users]) => {
    const lacking = processes.filter(({ connectorTypes }) => !connectorTypes.includes(type)).map(({ name }) => name);
    const message = `The type ${type}, of the connector "${users[0]?.name}", is unknown to ${lacking.join(', ')}.`;
    const remedy = 'Give serve its plugin, by --plugin or ZENITH_PLUGINS.';
    if (lacking.length === 0) return [];
    const isServed = processes.some(({ slots, connectorTypes }) => slots > 0 && connectorTypes.includes(type));
    return isServed ? warning(message, remedy) : fault(`${message} Its jobs wait.`, remedy);
  });
  return problems.length > 0 ? problems : [ok('Every process knows those in use.')];
}

function checkCertificates(connectors: Connector[]): Finding[] {
  const inUse = connectors.filter(({ status, certExpiresAt }) => certExpiresAt && status === 'enabled');
  const problems = inUse.flatMap(
    ({ id, name, certExpiresAt }) =>
      checkExpiry(
        `The client certificate of connector ${id}, "${name}",`,
        new Date(certExpiresAt as string),
        'Save a new certificate and its key in the connector.',
      ) ?? [],
  );
  return problems.length > 0
    ? problems
    : [ok(`${inUse.length} in use, and none expires within ${CERTIFICATE_WARNING_DAYS} days.`)];
}

/** Returns undefined unless the certificate has expired or expires soon. */
export function checkExpiry(subject: string, expiresAt: Date, remedy: string): Finding | undefined {
  const [leftMs, when] = [expiresAt.getTime() - Date.now(), expiresAt.toISOString()];
  if (leftMs <= 0) return fault(`${subject} expired at ${when}.`, remedy);
  return leftMs < CERTIFICATE_WARNING_DAYS * DAY_MS ? warning(`${subject} expires at ${when}.`, remedy) : undefined;
}
