// Reads the events of dispatch jobs, and validates those that were published by SQL.
import { NO_TENANT } from '../api/caller.ts';
import { BusError } from '../base/errors.ts';
import type { Queryable } from '../db/database.ts';
import { assignments, sql } from '../db/sql.ts';
import { type AcceptedEvent, acceptEvent, listenersPlace } from '../events/accept.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { instanceJsonOf } from '../events/instances.ts';
import { withoutListeners } from '../events/listeners.ts';
import { eventSchema } from '../events/schema.ts';
import { parseExact } from '../json/parse.ts';
import type { Cipher } from '../secrets/cipher.ts';

/** Large events are dispatched a few at a time, which bounds memory. */
export const BATCH_BYTES = 2 ** 20;

export interface StoredEvent {
  seq: number;
  tenantId: string;
  eventId: string;
  instanceId: string;
  definitionId: string;
  occurredAt: Date;
  body: string | null;
  unchecked: string | null;
  listeners: string | null;
}

/** The first of these events, in the order given: as many as make one batch. */
export function readNextEvents(db: Queryable, seqs: number[]): Promise<StoredEvent[]> {
  return db.query(sql`
    select seq, tenant_id, event_id, instance_id, definition_id, occurred_at, body, unchecked, listeners from (
      select event.*, turn, sum(octet_length(coalesce(body, unchecked)))
        over (order by turn rows between unbounded preceding and 1 preceding) as bytes_before
      from unnest(${seqs}::bigint[]) with ordinality as wanted (seq, turn),
      lateral (select * from zenith_bus.events where seq = wanted.seq limit 1) event
    ) events
    where coalesce(bytes_before, 0) < ${BATCH_BYTES} order by turn`);
}

/** Gives an event from `zenith_bus.publish` the checks that the others had. Throws a `BusError` if it fails them. */
export async function checkEvent(
  db: Queryable,
  stored: StoredEvent,
  cipher: Cipher,
  timeZone: string,
): Promise<StoredEvent> {
  if (stored.unchecked === null) return stored;
  const source = stored.unchecked.trim();
  const update = (fields: object): Promise<unknown> =>
    db.query(sql`update zenith_bus.events set ${assignments(fields)} where seq = ${stored.seq}`);
  let accepted: AcceptedEvent;
  try {
    accepted = acceptEvent(
      { value: parseExact(source), source },
      { cipher, timeZone, tenantOf: (named) => named ?? NO_TENANT, filedAs: stored },
    );
  } catch (error) {
    // It stays as evidence, but its credentials do not.
    if (error instanceof BusError && error.code !== 'too_deep') await update({ unchecked: withoutListeners(source) });
    throw error;
  }
  await update({ ...accepted, unchecked: null });
  return { ...stored, ...accepted, unchecked: null };
}

export function openEvent(stored: StoredEvent, cipher: Cipher): DispatchedEvent {
  const body = stored.body ?? '';
  const value = parseExact(body) as Record<string, unknown>;
  const event = eventSchema.parse(value);
  return {
    ...stored,
    type: event.type,
    body,
    value,
    event,
    instance: event.instance ?? undefined,
    instanceJson: event.instance ? instanceJsonOf(value.instance) : undefined,
    settings: {},
    endedTasks: [],
    listeners: cipher.openJson(stored.listeners, listenersPlace(stored)),
  };
}
