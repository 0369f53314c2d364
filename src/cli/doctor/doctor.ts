// `zenith-bus doctor`: checks an installation, with the settings that `serve` would read. It changes nothing.
import path from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { type Database, one } from '../../db/database.ts';
import { DataFolderInUse, hasEmbeddedStore, readHolderUrl } from '../../db/embedded.ts';
import { readMigrations, schemaVersion } from '../../db/migrate.ts';
import { sql } from '../../db/sql.ts';
import { dataDirOf, openStoreAsIs, type Store } from '../../db/store.ts';
import type { ClientFlags } from '../client.ts';
import { type Configuration, type Flags, readConfiguration } from '../environment.ts';
import { createLog, printable } from '../output.ts';
import { readServiceKey } from '../store.ts';
import { checkClock, checkKey, checkSchema, checkSettings } from './database.ts';
import { type Finding, failedCheck, fault, ok, type Report, skipped, warning } from './finding.ts';
import { checkProxy, checkPublicUrl, checkReady } from './network.ts';
import { checkSignOn } from './sign-on.ts';
import { checkWork, databaseWorkSource, serviceWorkSource, type WorkSource } from './work.ts';

export async function doctorCommand(flags: Flags & ClientFlags): Promise<void> {
  const found: Finding[] = [];
  await runChecks(flags, async (subject, check) => {
    for (const finding of [await Promise.resolve().then(check).catch(failedCheck)].flat()) {
      found.push(finding);
      console.log(`${finding.level.padEnd(9)}${subject.padEnd(16)}${printable(finding.message)}`);
      if (finding.remedy) console.log(`${' '.repeat(25)}→ ${printable(finding.remedy)}`);
    }
  });
  const count = (level: Finding['level']): number => found.filter((finding) => finding.level === level).length;
  console.log(`\nFaults: ${count('fault')}. Warnings: ${count('warning')}. Skipped: ${count('skipped')}.`);
  if (count('fault') > 0) process.exitCode = 1;
}

async function runChecks(flags: Flags & ClientFlags, report: Report): Promise<void> {
  let configuration: Configuration;
  try {
    configuration = readConfiguration(flags);
  } catch (error) {
    const problems = messageOf(error).split('\n');
    return report('Settings', () => problems.map((message) => fault(message, 'Correct it: see docs/settings.md.')));
  }
  await report('Settings', () => ok('All are valid.'));
  const isStopped = await checkStore(flags, configuration, report);
  await report('Public URL', () => checkPublicUrl(configuration, isStopped));
  await report('Proxy', () => checkProxy(configuration.settings));
  if (configuration.settings.oidcIssuer) await report('Sign-on', () => checkSignOn(configuration.settings));
}

/** Returns true if no service can be running. That can be known only for the embedded store. */
async function checkStore(flags: ClientFlags, configuration: Configuration, report: Report): Promise<boolean> {
  const { database, settings } = configuration;
  const dataDir = dataDirOf(database);
  if (dataDir !== undefined && !hasEmbeddedStore(dataDir)) {
    const remedy = 'Set ZENITH_DATA_DIR or DATABASE_URL. A first `zenith-bus serve` makes the store.';
    await report('Database', () => fault(`There is no store in ${path.resolve(dataDir)}.`, remedy));
    return true;
  }
  let store: Store | undefined;
  try {
    store = await openStoreAsIs(database, settings.leaseMs, createLog('warn', process.stderr));
    await checkDatabase(store.db, configuration, report);
  } catch (error) {
    if (error instanceof DataFolderInUse) {
      await checkThroughService(flags, error.dataDir, report);
      return false;
    }
    const remedy = dataDir
      ? "Run as the folder's owner, and check its disk. If the store is damaged, restore a backup."
      : 'Check DATABASE_URL, and that the server runs and accepts connections from this machine.';
    await report('Database', () => fault(messageOf(error), remedy));
  } finally {
    await store?.close();
  }
  return dataDir !== undefined;
}

async function checkDatabase(
  db: Database,
  { database, settings, plugins }: Configuration,
  report: Report,
): Promise<void> {
  const dataDir = dataDirOf(database);
  const { server } = await one<{ server: string }>(db, sql`select current_setting('server_version') as server`);
  await report('Database', () =>
    ok(dataDir ? `The embedded store in ${path.resolve(dataDir)} opens.` : `PostgreSQL ${server} answers.`),
  );
  if (dataDir === undefined) {
    await report('Database', () => checkSettings(db));
    await report('Clock', () => checkClock(db));
  }
  const version = await schemaVersion(db);
  await report('Schema', () => checkSchema(db, version));
  await report('Encryption key', () => checkKey(db, version, settings.encryptionKey, dataDir));
  if (version === readMigrations().length)
    return checkWork(databaseWorkSource(db), dataDir !== undefined, plugins, report);
  await skipWork(report, skipped("The schema is not this release's."));
}

/** Only one process can open the embedded store, so these checks ask the service that holds it. */
async function checkThroughService(flags: ClientFlags, dataDir: string, report: Report): Promise<void> {
  const url = flags.url ?? readHolderUrl(dataDir);
  if (!url) {
    const remedy = 'Give the address of its API with --url, or stop it.';
    return report('Database', () => warning('A program holds the embedded store, and has left no address.', remedy));
  }
  const ready = await checkReady(url);
  await report('Database', () => ready);
  for (const subject of ['Schema', 'Encryption key']) {
    await report(subject, () => skipped('The service checked it when it started. Stop that to check it again.'));
  }
  if (ready.level === 'fault') return skipWork(report, skipped('The service is not ready.'));
  const remedy = 'Set ZENITH_API_KEY to an admin key for it.';
  const askService = async (): Promise<WorkSource | undefined> => {
    const key = readServiceKey(flags);
    return key ? serviceWorkSource({ url, key }) : undefined;
  };
  const work = await askService().catch(messageOf);
  if (!work) return skipWork(report, skipped('Only the service can tell.', remedy));
  if (typeof work === 'string') return report('API key', () => fault(work, remedy));
  await checkWork(work, false, [], report);
}

function skipWork(report: Report, finding: Finding): Promise<void> {
  return report('Workers', () => ({
    ...finding,
    message: `${finding.message} Connector types, certificates, sources and dead jobs are skipped too.`,
  }));
}
