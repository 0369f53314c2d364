import { one, type Queryable } from './database.ts';
import { raw, sql } from './sql.ts';

const CHECKPOINT_AFTER_WAL_BYTES = 128 * 2 ** 20;
/** PostgreSQL's own default. Rows that are left unfrozen for ten times as long would seem to be from the future. */
const FREEZE_AFTER_TRANSACTIONS = 200_000_000;

/** The catalogs are among them, since each analyze leaves dead rows in one. */
const TABLES_TO_VACUUM = sql`
  select name, needs_vacuum from (
    select relid::regclass::text as name,
           n_dead_tup > 1000 + n_live_tup / 10 or age(relfrozenxid) > ${FREEZE_AFTER_TRANSACTIONS} as needs_vacuum,
           schemaname = 'zenith_bus' and n_mod_since_analyze > 1000 + n_live_tup / 2 as needs_analyze
    from pg_stat_all_tables join pg_class on oid = relid where relkind = 'r'
  ) tables
  where needs_vacuum or needs_analyze`;

/** PGlite has neither autovacuum nor a checkpointer. This stands in for both. */
export async function vacuumEmbedded(db: Queryable): Promise<void> {
  for (const { name, needsVacuum } of await db.query<{ name: string; needsVacuum: boolean }>(TABLES_TO_VACUUM)) {
    await db.query(raw(`${needsVacuum ? 'vacuum (analyze)' : 'analyze'} ${name}`));
  }

  const { due } = await one<{ due: boolean }>(
    db,
    sql`select pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_AFTER_WAL_BYTES} as due
        from pg_control_checkpoint()`,
  );
  if (due) await db.query(sql`checkpoint`);
}
