import { sql } from '../../db/sql.ts';

/** A made-up week for the overview's charts, which a bus that is seconds old could not fill. */
export const SAMPLE_HISTORY = sql`
  insert into zenith_bus.delivery_stats (tenant_id, minute, succeeded, failed, total_ms)
  select '', minute, sent, (random() < 0.04)::int * (1 + random() * 6)::int, sent * (40 + random() * 25)::int
  from generate_series(date_trunc('minute', now()) - interval '7 days', now() - interval '1 minute', '1 minute') minute,
  lateral (select (14 + 9 * sin(extract(epoch from minute) * 2 * pi() / 86400) + random() * 10)::int as sent) traffic`;
