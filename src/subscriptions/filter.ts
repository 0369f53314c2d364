// A subscription's filter. A missing field does not match; any other error must reach a person.

import { LARGE_BYTES, nextSlice, paced } from '../base/event-loop.ts';
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type InstanceKey, instanceKey } from '../events/dispatched.ts';
import { readLatestInstances } from '../events/instances.ts';
import { parseExact } from '../json/parse.ts';
import type { CelObject, Expression } from '../requests/expressions.ts';
import { celObject, filterLanguage } from '../requests/expressions.ts';

/** The payload of a job whose filter failed. The job asks the filter again, and goes dead with its error. */
export const UNDECIDED = 'undecided';

export type FilterResult = boolean | { error: string };

/** Checks the filters of one batch. Each is compiled once, and each event and instance is converted once. */
export class Filters {
  readonly #compiled = new Map<string, Expression>();
  readonly #converted = new WeakMap<object, CelObject>();

  /** `instance` is as the host wrote it. */
  check(filter: string | null, event: object, instance: unknown): FilterResult {
    if (!filter) return true;
    const holds = this.#compiled.get(filter) ?? filterLanguage.compile(filter);
    this.#compiled.set(filter, holds);
    const result = holds({
      event: this.#convert(event),
      instance: this.#convert(instance ?? {}, 'definitionSnapshot'),
    });
    return typeof result === 'object' && result.missing ? false : result;
  }

  #convert(value: object, leftOut?: string): CelObject {
    const converted = this.#converted.get(value) ?? celObject(leftOut ? { ...value, [leftOut]: undefined } : value);
    this.#converted.set(value, converted);
    return converted;
  }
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
  if (body.length > LARGE_BYTES) await nextSlice(key.tenantId);
  const event = parseExact(body) as { instance?: object };
  const instance = event.instance ?? (await readLatestInstances(db, [key])).get(instanceKey(key))?.written;
  return paced(key.tenantId, body.length, () => new Filters().check(filter, event, instance));
}
