import { type Database, one } from './database.ts';
import { raw, sql } from './sql.ts';

const CHECKPOINT_AFTER_WAL_BYTES = 128 * 2 ** 20;

/** PGlite has neither autovacuum nor a checkpointer. The returned step stands in for both. */
export function tidyEmbedded(db: Database): () => Promise<void> {
  return async () => {
    const tables = await db.query<{ name: string; bloated: boolean }>(sql`
      select relid::regclass::text as name, n_dead_tup > 5000 + n_live_tup / 10 as bloated
      from pg_stat_user_tables
      where n_dead_tup > 5000 + n_live_tup / 10 or n_mod_since_analyze > 1000 + n_live_tup / 2`);
    for (const table of tables) await db.query(raw(`${table.bloated ? 'vacuum (analyze)' : 'analyze'} ${table.name}`));

    const { due } = await one<{ due: boolean }>(
      db,
      sql`select pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_AFTER_WAL_BYTES} as due
          from pg_control_checkpoint()`,
    );
    if (due) await db.query(sql`checkpoint`);
  };
}
