// SQL functions live in `.sql` files beside their callers, and are edited in place. They are installed under
// names that end in a hash of all of them, so two releases on one database never swap a body under each other.
import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { Queryable } from './database.ts';
import { raw, type Sql, sql } from './sql.ts';

const ROOT = fileURLToPath(new URL('../', import.meta.url));
const HASH_LENGTH = 8;
const CREATE_TYPE = /^create type [^;]*;/gm;

/**
 * What `set plans` stands for. A function that is called from outside has it, and those that it calls inherit it.
 * Their plans are cached, and one made while the tables were small must still be right when they are large,
 * so only look-ups by index are allowed. A plain index scan, unlike a bitmap scan, also marks dead entries.
 */
const SETTINGS = `
  set search_path = zenith_bus, pg_temp set plan_cache_mode = force_generic_plan set jit = off
  set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off`;

const SOURCE = readdirSync(ROOT, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.sql'))
  .sort()
  .map((file) => readSql(ROOT + file).replaceAll('language plpgsql set plans', `language plpgsql ${SETTINGS}`))
  .join('\n');
const SUFFIX = `_${hash('sha256', SOURCE).slice(0, HASH_LENGTH)}`;

/** With the same line ends on every system, so that its hash is the same too. */
export function readSql(file: string | URL): string {
  return readFileSync(file, 'utf8').replaceAll('\r\n', '\n');
}

/** One of these functions, by the name in its file. */
export function fn(name: string): Sql {
  return raw(`zenith_bus.${name}${SUFFIX}`);
}

/** Installs this release's functions, unless they are there. */
export async function installFunctions(tx: Queryable): Promise<void> {
  const installed = await tx.query(sql`
    select oid from pg_proc where pronamespace = 'zenith_bus'::regnamespace and proname like ${`%${SUFFIX}`} limit 1`);
  if (installed.length > 0) return;
  const names = [...SOURCE.matchAll(/^create (?:function|type) (\w+)/gm)].map(([, name]) => name);
  const typesFirst = [...(SOURCE.match(CREATE_TYPE) ?? []), SOURCE.replace(CREATE_TYPE, '')].join('\n');
  const script = typesFirst.replace(new RegExp(`\\b(${names.join('|')})\\b`, 'g'), `$1${SUFFIX}`);
  // Unchecked, so that a function may call one from a later file.
  await tx.query(raw(`set local search_path = zenith_bus; set local check_function_bodies = off; ${script}`));
}

/** Drops the functions of every release. Call it only when no other process is running. */
export async function dropFunctions(tx: Queryable): Promise<void> {
  const hashed = `_[0-9a-f]{${HASH_LENGTH}}$`;
  const drops = await tx.query<{ statement: string }>(sql`
    select 'drop function zenith_bus.' || proname as statement from pg_proc
    where pronamespace = to_regnamespace('zenith_bus') and proname ~ ${hashed}
    union all
    select 'drop type zenith_bus.' || relname from pg_class
    where relnamespace = to_regnamespace('zenith_bus') and relkind = 'c' and relname ~ ${hashed}`);
  for (const { statement } of drops) await tx.query(raw(statement));
}
