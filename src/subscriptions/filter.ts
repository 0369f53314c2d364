// A subscription's filter. A missing field does not match; any other error must reach a person.
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type InstanceKey, instanceKey } from '../events/dispatched.ts';
import { readLatestInstances } from '../events/instances.ts';
import { parseExact } from '../json/parse.ts';
import { filterLanguage } from './expressions.ts';

/** The payload of a job whose filter failed. The job asks the filter again, and goes dead with its error. */
export const UNDECIDED = 'undecided';

export type FilterResult = boolean | { error: string };

/** `instance` is as the host wrote it. */
export type Filter = (event: unknown, instance: unknown) => FilterResult;

export function compileFilter(filter: string | null): Filter {
  if (!filter) return () => true;
  const holds = filterLanguage.compile(filter);
  return (event, instance) => {
    const result = holds({ event, instance: { ...(instance as object), definitionSnapshot: undefined } });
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
  const { body, ...key } = await one<InstanceKey & { seq: number; body: string }>(
    db,
    sql`select seq, tenant_id, instance_id, body from zenith_bus.events where seq = ${seq}`,
  );
  const event = parseExact(body) as { instance?: object };
  const instance = event.instance ?? (await readLatestInstances(db, [key])).get(instanceKey(key))?.written;
  return compileFilter(filter)(event, instance);
}
