// Evaluates subscription filters. A missing field means no match. Any other error must be shown to a person.

import { findVersionsAt, readVersion } from '../approvals/instances.ts';
import { findHold, findHoldOfJob, type WaitRules } from '../approvals/waiting.ts';
import { LARGE_BYTES, nextSlice, runInSlice } from '../base/event-loop.ts';
import { one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { InstanceKey } from '../events/opened.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import type { Outcome } from '../outbound/outcome.ts';
import type { CelObject, Expression } from '../requests/expressions.ts';
import { filterLanguage, toCelObject } from '../requests/expressions.ts';
import { partsOfVariable } from '../templates/variables.ts';

/**
 * The payload of a delivery whose filter failed at fan-out, or had to wait for its instance. The job evaluates the filter
 * again, and goes dead if it fails.
 */
export const FILTER_UNDECIDED = 'undecided';

export type FilterResult = boolean | { error: string } | { hold: Outcome };

/** The parts of the instance that a filter reads, as bits. */
export function partsOfFilter(filter: string | null): number {
  return filter ? filterLanguage.listFields(filter).reduce((parts, path) => parts | partsOfVariable(path), 0) : 0;
}

/** Checks the filters of one batch. Each is compiled once, and each event and instance is converted once. */
export class Filters {
  readonly #compiled = new Map<string, Expression>();
  readonly #converted = new WeakMap<object, CelObject>();

  /** `instance` must be the JSON that the host published. */
  check(filter: string | null, event: object, instance: unknown): boolean | { error: string } {
    if (!filter) return true;
    const evaluate = this.#compiled.get(filter) ?? filterLanguage.compile(filter);
    this.#compiled.set(filter, evaluate);
    const result = evaluate({
      event: this.#convert(event),
      instance: this.#convert(instance ?? {}, 'definitionSnapshot'),
    });
    return typeof result === 'object' && result.missing ? false : result;
  }

  #convert(value: object, omittedKey?: string): CelObject {
    const converted =
      this.#converted.get(value) ?? toCelObject(omittedKey ? { ...value, [omittedKey]: undefined } : value);
    this.#converted.set(value, converted);
    return converted;
  }
}

/** Evaluates a filter after the event's dispatch. `job` is the delivery, once there is one. */
export async function filterStoredEvent(
  db: Queryable,
  { filter }: { filter: string | null },
  seq: number,
  rules: WaitRules,
  job?: ClaimedJob,
): Promise<FilterResult> {
  if (!filter) return true;
  const { body, ...key } = await one<InstanceKey & { seq: number; body: string }>(
    db,
    sql`select seq, tenant_id, instance_id, body from zenith_bus.events where seq = ${seq}`,
  );
  if (body.length > LARGE_BYTES) await nextSlice(key.tenantId);
  const event = parseExact(body) as { instance?: object };
  const parts = partsOfFilter(filter);
  const version = (await findVersionsAt(db, parts ? [key] : [])).get(seq);
  const hold = job ? await findHoldOfJob(db, job, version, parts, rules) : findHold(version, parts, rules);
  if (hold) return { hold };
  const instance = version ? await readVersion(db, version) : event.instance;
  return runInSlice(key.tenantId, body.length, () => new Filters().check(filter, event, instance));
}
