// Gives the events from `zenith_bus.publish` the checks that the others had, and stores what those found.

import { NO_TENANT } from '../api/caller.ts';
import { indexBy } from '../base/collections.ts';
import { BusError } from '../base/errors.ts';
import { Slice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import type { Sql } from '../db/sql.ts';
import { joinJson, sql, toJson } from '../db/sql.ts';
import {
  type AcceptedEvent,
  type AcceptOptions,
  acceptEvent,
  eventTooLarge,
  MAX_EVENT_BYTES,
} from '../events/accept.ts';
import { removeStoredListeners } from '../events/listeners.ts';
import type { EventIdentity } from '../jobs/enqueue.ts';
import { parseExact } from '../json/parse.ts';

export interface CheckDeps extends Omit<AcceptOptions, 'tenantOf' | 'storedAs'> {
  db: Queryable;
}

export interface StoredEvent extends EventIdentity {
  seq: number;
  type: string;
  instanceId: string;
  definitionId: string;
  occurredAt: Date;
  fact: string | null;
  body: string | null;
  /** Cut short if it is over the limit. */
  unchecked: string | null;
  isTooLarge: boolean | null;
  listeners: string | null;
}

export function selectStoredEvents(condition: Sql): Sql {
  return sql`
    select seq, tenant_id, event_id, type, instance_id, definition_id, occurred_at, same_keys_before, body, listeners,
      (select body from zenith_bus.facts where (instance_id, tenant_id, id) = (events.instance_id, events.tenant_id, events.seq)) as fact,
      left(unchecked, ${MAX_EVENT_BYTES}) as unchecked, octet_length(unchecked) > ${MAX_EVENT_BYTES} as is_too_large
    from zenith_bus.events where ${condition}`;
}

/** By `seq`, each of these events as it is stored afterwards, or why it is invalid. */
export async function checkEvents(
  deps: CheckDeps,
  events: StoredEvent[],
): Promise<Map<number, StoredEvent | BusError>> {
  const results = new Map<number, StoredEvent | BusError>();
  const valid = new Map<number, AcceptedEvent>();
  const slice = new Slice();
  for (const stored of events) {
    if (slice.isOver(stored.unchecked?.length)) await slice.next(stored.tenantId);
    try {
      const { row, body, fact } = checkEvent(deps, stored);
      valid.set(stored.seq, { row, body, fact });
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      await removeStoredListeners(deps.db, stored.seq);
      results.set(stored.seq, error);
    }
  }

  const before = indexBy(events, ({ seq }) => seq);
  for (const { seq, sameKeysBefore } of valid.size > 0 ? await storeChecked(deps.db, valid) : []) {
    const { row, body, fact } = valid.get(seq) as AcceptedEvent;
    results.set(seq, { ...(before.get(seq) as StoredEvent), ...row, body, fact, unchecked: null, sameKeysBefore });
  }
  return results;
}

function checkEvent({ cipher, timeZone, isZoneGuessed }: CheckDeps, stored: StoredEvent): AcceptedEvent {
  if (stored.isTooLarge) throw eventTooLarge();
  const source = stored.unchecked?.trim() ?? '';
  return acceptEvent(
    { source, path: [], parse: () => parseExact(source) },
    { cipher, timeZone, isZoneGuessed, tenantOf: (named) => named ?? NO_TENANT, storedAs: stored },
  );
}

function storeChecked(
  db: Queryable,
  bySeq: Map<number, AcceptedEvent>,
): Promise<Pick<StoredEvent, 'seq' | 'sameKeysBefore'>[]> {
  const [seqs, events] = [[...bySeq.keys()], [...bySeq.values()]];
  // In a recovery an event was stored as maybe delivered, since its own time was not yet known. That is decided now.
  return db.query(sql`
    with given as (
      select * from rows from (
        unnest(${seqs}::bigint[]),
        string_to_table(${joinJson(events.map(({ body }) => body))}, chr(30)),
        string_to_table(${joinJson(events.map(({ fact }) => fact))}, chr(30)),
        json_to_recordset(${toJson(events.map(({ row }) => row))}) as (
          "tenantId" text, "eventId" text, type text, "instanceId" text, "definitionId" text, "taskId" text,
          "occurredAt" timestamptz, carries smallint, listeners text, "timeSupplied" boolean)
      ) as event (seq, body, statement)
    ), noted as (
      insert into zenith_bus.facts (id, seq, at, carries, tenant_id, instance_id, body)
      select seq, seq, "occurredAt", carries, "tenantId", "instanceId", statement from given on conflict do nothing
    )
    update zenith_bus.events
    set tenant_id = "tenantId", event_id = "eventId", type = given.type, instance_id = "instanceId",
      definition_id = "definitionId", task_id = "taskId", occurred_at = "occurredAt", listeners = given.listeners,
      time_supplied = "timeSupplied" is true, body = given.body, unchecked = null, same_keys_before = case
        when "timeSupplied" or "occurredAt" < (select restored_at from zenith_bus.installation) then same_keys_before end
    from given where events.seq = given.seq and events.seq = any (${seqs})
    returning events.seq, same_keys_before`);
}
