// Ids must never be given out twice. Receivers have seen them, and jobs still name rows that have been deleted.
import { randomInt } from 'node:crypto';
import type { Queryable } from '../db/database.ts';
import { raw, sql, table } from '../db/sql.ts';

/** More ids than a source is likely to have given out since its backup. */
const HISTORY_MARGIN = 1_000_000_000;
const CONFIGURATION_MARGIN = 1_000_000;
const CONFIGURATION = ['subscriptions', 'connectors', 'automations', 'bot_routes', 'alert_rules', 'api_keys'];

const IDENTITIES = sql`
  select table_name as name, column_name as column,
    pg_get_serial_sequence('zenith_bus.' || table_name, column_name) as sequence
  from information_schema.columns where table_schema = 'zenith_bus' and is_identity = 'YES'`;

export async function readSequences(db: Queryable): Promise<Record<string, number>> {
  const rows = await db.query<{ name: string; last: number }>(sql`
    select 'zenith_bus.' || sequencename as name, last_value as last from pg_sequences
    where schemaname = 'zenith_bus' and last_value is not null`);
  return Object.fromEntries(rows.map(({ name, last }) => [name, last]));
}

/** Moves each on past the restored rows and the backup's own value. The margin varies, in case it is restored again. */
export async function advanceSequences(tx: Queryable, backedUp: Record<string, number> = {}): Promise<void> {
  for (const { name, column, sequence } of await tx.query<{ name: string; column: string; sequence: string }>(
    IDENTITIES,
  )) {
    const margin = CONFIGURATION.includes(name) ? CONFIGURATION_MARGIN : HISTORY_MARGIN;
    await tx.query(sql`
      select setval(${sequence}, greatest(max(${raw(column)}), ${backedUp[sequence] ?? 0}) + ${randomInt(margin, 2 * margin)})
      from ${table(name)}`);
  }
}
