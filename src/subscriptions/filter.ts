// A subscription's filter. A missing field does not match; any other error must reach a person.
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { instanceJsonOf } from '../events/instances.ts';
import { parseExact } from '../json/parse.ts';
import { filterLanguage } from './expressions.ts';

/** The payload of a job whose filter failed. The job asks the filter again, and goes dead with its error. */
export const UNDECIDED = 'undecided';

export type FilterResult = boolean | { error: string };

export function compileFilter(
  filter: string | null,
): (event: unknown, instanceJson: string | null | undefined) => FilterResult {
  if (!filter) return () => true;
  const holds = filterLanguage.compile(filter);
  return (event, instanceJson) => {
    const result = holds({ event, instance: instanceJson ? parseExact(instanceJson) : {} });
    return typeof result === 'object' && result.missing ? false : result;
  };
}

/** For an event after its dispatch. Its own instance is the one that dispatch would have used. */
export async function filterStoredEvent(
  db: Queryable,
  { filter }: { filter: string | null },
  seq: number,
): Promise<FilterResult> {
  if (!filter) return true;
  const { body, copy } = await one<{ body: string; copy: string | null }>(
    db,
    sql`select body, data as copy from zenith_bus.events left join zenith_bus.instances using (instance_id, tenant_id)
        where seq = ${seq}`,
  );
  const event = parseExact(body) as { instance?: object };
  return compileFilter(filter)(event, event.instance ? instanceJsonOf(event.instance) : copy);
}
