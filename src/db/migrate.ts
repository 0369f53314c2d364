import { hash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../base/log.ts';
import { type Database, one, type Queryable } from './database.ts';
import { dropFunctions, installFunctions, readSql } from './functions.ts';
import { raw, sql } from './sql.ts';

const FOLDER = new URL('../../migrations/', import.meta.url);
/** The first line of a migration says this, or `-- Older processes: may go on.` */
const MUST_STOP = '-- Older processes: must stop.';
const CREATE_SCHEMA = 'create schema if not exists zenith_bus;';
const GUARD = '-- Waits for an upgrade.';
const WAIT_MS = 500;

export interface Migration {
  version: number;
  file: string;
  script: string;
  checksum: string;
}

export function readMigrations(): Migration[] {
  return readdirSync(FOLDER)
    .sort()
    .map((file) => {
      const script = readSql(new URL(file, FOLDER));
      return { version: Number.parseInt(file, 10), file, script, checksum: hash('sha256', script) };
    });
}

/**
 * Applies the numbered files in `migrations/` that this database lacks, all or nothing.
 * On a `shared` database, it first waits for the processes that could not go on beside them.
 */
export async function migrate(db: Database, shared: boolean, log: Log): Promise<void> {
  for (let reported = ''; ; await sleep(WAIT_MS)) {
    if (shared) await db.transaction(guardPublish);
    const { applied, running } = await db.transaction(async (tx) => {
      const running = shared ? await blockingProcesses(tx) : [];
      return { running, applied: running.length > 0 ? 0 : await migrateWithin(tx) };
    });
    if (applied > 0) log.info({ applied }, 'Migrated the database');
    if (running.length === 0) return;

    const names = running.join(', ');
    if (names !== reported) {
      log.warn({ running }, `The database is upgraded once these older zenith-bus processes have stopped: ${names}`);
    }
    reported = names;
  }
}

/**
 * A host's call of `publish` may be waiting for the migration's lock, and would then go on in functions that are gone.
 * This has the old function wait first, and call the new one if it has been replaced. It must commit by itself.
 */
async function guardPublish(tx: Queryable): Promise<void> {
  if (!(await missingMigrations(tx)).some(needsStop)) return;
  const source = "pg_get_functiondef(to_regprocedure('zenith_bus.publish(json)'))";
  const { definition } = await one<{ definition: string | null }>(tx, raw(`select ${source} as definition`));
  if (!definition || definition.includes(GUARD)) return;
  const guard = `
  ${GUARD}
  lock table zenith_bus.events in row exclusive mode;
  if strpos(${source}, '${GUARD}') = 0 then return zenith_bus.publish(events); end if;`;
  await tx.query(raw(definition.replace(/^begin$/m, `begin${guard}`)));
}

/** The same inside a transaction. With `upTo`, only the tables of that version are made. Gives how many it applied. */
export async function migrateWithin(tx: Queryable, upTo?: number): Promise<number> {
  const missing = (await missingMigrations(tx)).filter(({ version }) => version <= (upTo ?? version));
  if (missing.some(needsStop)) {
    // First, as in `publish`, which hosts go on calling and which needs the types that are dropped.
    await tx.query(
      raw(
        `do $$ begin lock table zenith_bus.events; exception when undefined_table or invalid_schema_name then end $$`,
      ),
    );
    await dropFunctions(tx);
  }
  const [hasSchema] = await tx.query(sql`select oid from pg_namespace where nspname = 'zenith_bus'`);
  for (const { version, script } of missing) {
    // Even "if not exists" needs the right to create schemas, which the owner of a ready-made one may lack.
    const statements = hasSchema ? script.replace(CREATE_SCHEMA, '') : script;
    await tx.query(raw(`set local search_path = zenith_bus; ${statements}`));
    await tx.query(sql`insert into zenith_bus.migrations (version) values (${version})`);
  }
  if (upTo === undefined) {
    await checkChecksums(tx);
    await installFunctions(tx);
  }
  return missing.length;
}

/** Empties the schema. The schema itself stays, since its owner may not be allowed to make it again. */
export async function dropEverything(tx: Queryable): Promise<void> {
  await dropFunctions(tx);
  const drops = await tx.query<{ statement: string }>(sql`
    select format('drop table if exists zenith_bus.%I cascade', tablename) as statement
    from pg_tables where schemaname = 'zenith_bus'
    union all
    select format('drop function if exists zenith_bus.%I cascade', proname) from pg_proc
    where pronamespace = 'zenith_bus'::regnamespace`);
  for (const { statement } of drops) await tx.query(raw(statement));
}

function needsStop({ script }: Migration): boolean {
  return script.startsWith(MUST_STOP);
}

async function missingMigrations(tx: Queryable): Promise<Migration[]> {
  // A transaction's lock, because a session's would be left behind on a pooler's connection.
  await tx.query(sql`select pg_advisory_xact_lock(hashtext('zenith_bus.migrations'))`);
  await checkServer(tx);
  const [known, version] = [readMigrations(), await schemaVersion(tx)];
  if (version > known.length) {
    throw new Error(
      `The database has schema version ${version}, but this zenith-bus only knows ${known.length}. ` +
        'Upgrade zenith-bus. Nothing was changed.',
    );
  }
  return known.slice(version);
}

async function blockingProcesses(tx: Queryable): Promise<string[]> {
  const missing = await missingMigrations(tx);
  if (missing[0]?.version === 1 || !missing.some(needsStop)) return [];
  const rows = await tx.query<{ name: string }>(
    sql`select name from zenith_bus.processes where alive_until > clock_timestamp() order by name`,
  );
  return rows.map((row) => row.name);
}

/** Records the checksums that the database lacks, and refuses a file that has changed since it was applied. */
async function checkChecksums(tx: Queryable): Promise<void> {
  const known = readMigrations();
  const checksums = sql`(${known.map((migration) => migration.checksum)}::text[])`;
  await tx.query(sql`update zenith_bus.migrations set checksum = ${checksums}[version] where checksum is null`);
  const [changed] = await tx.query<{ version: number }>(
    sql`select version from zenith_bus.migrations where checksum <> ${checksums}[version] order by version`,
  );
  if (!changed) return;
  throw new Error(
    `The migration ${known[changed.version - 1]?.file} is not the one that this database was built with. ` +
      'Install an unchanged release of zenith-bus. Nothing was changed.',
  );
}

export async function schemaVersion(db: Queryable): Promise<number> {
  const { present } = await one<{ present: boolean }>(
    db,
    sql`select exists (select from pg_tables where schemaname = 'zenith_bus' and tablename = 'migrations') as present`,
  );
  if (!present) return 0;
  return (await one<{ version: number }>(db, sql`select max(version) as version from zenith_bus.migrations`)).version;
}

export async function checkServer(db: Queryable): Promise<void> {
  const { major, encoding } = await one<{ major: number; encoding: string }>(
    db,
    sql`select current_setting('server_version_num')::int / 10000 as major,
               current_setting('server_encoding') as encoding`,
  );
  if (major < 15) throw new Error(`zenith-bus needs PostgreSQL 15 or later; this server is ${major}.`);
  if (encoding !== 'UTF8') throw new Error(`zenith-bus needs a database with encoding UTF8; this one has ${encoding}.`);
}
