// The instance as the host wrote it. Each of its parts stays in the event that carried it, and is kept apart only for a
// reading, or when retention deletes that event.

import { hash } from 'node:crypto';
import { groupBy, unique } from '../base/collections.ts';
import { Slice } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { sql, valuesOfEach } from '../db/sql.ts';
import { bitOf, type Fact, PARTS, type Part, parseFact, type StoredFact } from '../events/facts.ts';
import { type InstanceKey, instanceKey } from '../events/opened.ts';
import { hasUnfinishedDispatch } from '../jobs/conditions.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { approvalAt, type State } from './approval.ts';
import { hasPrompt, IS_WANTED, readEvents, wantedRows } from './store.ts';
import { ACTION_MS } from './task.ts';

export type Written = Record<string, unknown>;

/** Says which facts have the parts of one version of an instance. */
export interface Version extends InstanceKey, Pick<State, 'sources' | 'status'> {}

export interface VersionAtEvent extends Version {
  /** The event's own `seq`, and the parts that it carries itself. */
  seq: number;
  carries: number;
  sourceId: number | undefined;
  isSubmitted: boolean;
  /** The form changed unseen, and that may have been at this event. `sources` has the earlier one. */
  isFormInDoubt: boolean;
  /** The event or an earlier one calls for a reading, which is still to come. */
  needsReading: boolean;
  /** Its dispatch, which makes the first try at that reading, is yet to end. */
  isDispatching: boolean;
  /** How old the event was when its dispatch succeeded. Zero before that, or if no reading is to come. */
  dispatchedAfterMs: number;
  nextReadingInMs: number | null;
  ageMs: number;
}

export function bytesOf({ sources }: Pick<Version, 'sources'>): number {
  return [...new Map(Object.values(sources)).values()].reduce((sum, bytes) => sum + bytes, 0);
}

/** The parts that a path below `instance` reads, as bits. */
export function partsRead(field: string | undefined): number {
  if (field === undefined) return 2 ** PARTS.length - 1;
  return bitOf(PARTS.includes(field as Part) ? (field as Part) : 'rest');
}

/**
 * By `seq`, the instance as it was at each event. The model decides, from the few facts that can matter: for each set of
 * parts the newest that is no later than the event, and its neighbours in the order of publishing.
 */
export async function findVersionsAt(
  db: Queryable,
  events: (InstanceKey & { seq: number })[],
): Promise<Map<number, VersionAtEvent>> {
  if (events.length === 0) return new Map();
  // The collation is that of the index facts_with_instance.
  const ofCarriers = sql`from zenith_bus.facts where instance_id collate "POSIX" = "instanceId" and tenant_id = "tenantId" and carries > 0`;
  const carriers = sql`select id, seq, at, body ${ofCarriers}`;
  type Timing = Pick<
    VersionAtEvent,
    'isDispatching' | 'dispatchedAfterMs' | 'nextReadingInMs' | 'ageMs' | 'needsReading'
  >;
  const rows = await db.query<StoredFact & Timing & { n: number }>(sql`
    select n, fact.*, extract(epoch from now() - created_at)::float8 * 1000 as age_ms, is_dispatching,
      coalesce((
        select extract(epoch from finished_at - published.created_at)::float8 * 1000 from zenith_bus.job_history
        where read_at is not null and event_seq = event and idempotency_key = 'dispatch' limit 1), 0) as dispatched_after_ms,
      needs_reading, extract(epoch from read_at - now())::float8 * 1000 as next_reading_in_ms
    from ${wantedRows(events, ({ seq }) => ({ event: seq }), sql`, event bigint`)},
    lateral (select id, seq, at, body from zenith_bus.facts where ${IS_WANTED} and id = event limit 1) own,
    lateral (
      select created_at, time_supplied, ${hasUnfinishedDispatch(sql`event`)} as is_dispatching
      from zenith_bus.events where seq = event limit 1) published
    left join lateral (select read_seq, read_at from zenith_bus.instances where ${IS_WANTED} limit 1) readings on true,
    lateral (
      select (is_dispatching or read_at is not null) and ${hasPrompt(sql`coalesce(read_seq, 0)`, sql`event`)} as needs_reading
      offset 0) owed,
    lateral (
      -- Skips through the index from one set of parts to the next.
      with recursive kind (bits) as (
        select 0::smallint union all
        select (select carries ${ofCarriers} and carries > bits order by carries limit 1)
        from kind where bits is not null
      )
      select own.* union
      select near.* from kind, lateral (
        (${carriers} and carries = bits and (at, seq) <= (own.at, own.seq) order by at desc, seq desc, id desc limit 1)
        union all (${carriers} and carries = bits and (at, seq) > (own.at, own.seq) order by at, seq, id limit 1)
        union all (${carriers} and carries = bits and seq < own.seq and at > own.at
          and at < case when time_supplied then 'infinity' else own.at + interval '1 second' end order by at desc, seq desc limit 1)
      ) near where bits > 0
    ) fact`);

  const versions = new Map<number, VersionAtEvent>();
  for (const [n, found] of groupBy(rows, (row) => row.n)) {
    const { tenantId, instanceId, seq } = events[n] as (typeof events)[number];
    const facts = found.map(parseFact);
    const { sources, status, isSubmitted = false } = approvalAt(facts, seq).state;
    const { needsReading, isDispatching, dispatchedAfterMs, nextReadingInMs, ageMs } =
      found[0] as (typeof found)[number];
    const own = facts.find(({ id }) => id === seq) as Fact;
    const event = { tenantId, instanceId, seq, carries: own.instance?.carries ?? 0, sourceId: own.sourceId, ageMs };
    const reading = { needsReading, isDispatching, dispatchedAfterMs, nextReadingInMs };
    const isFormInDoubt = mayHaveChangedForm(own, facts, sources.formData?.[0]);
    versions.set(seq, { ...event, ...reading, sources, status, isSubmitted, isFormInDoubt });
  }
  return versions;
}

/** Whether the first reading after an event had another form than the fact `formId`, from which the event takes its own. */
function mayHaveChangedForm({ type, at, timeSupplied, formWhenRead }: Fact, facts: Fact[], formId?: number): boolean {
  const shown = formWhenRead && facts.find(({ id }) => id === formId);
  if (!shown) return false;
  const [next] = facts
    .filter((fact) => fact.instance?.formHash && fact !== shown && fact.at >= at)
    .sort((a, b) => a.at - b.at || a.seq - b.seq);
  if ([formWhenRead, next?.instance?.formHash].includes(shown.instance?.formHash)) return false;
  // One action has one form. But times that the bus supplied do not tell a decision from the action before it.
  return (
    at - shown.at >= ACTION_MS || (timeSupplied === true && (type === 'task.approved' || type === 'task.rejected'))
  );
}

/**
 * Loads the JSON that these versions are made of, and gives the function that parses one. That gives undefined for an
 * instance that no fact has described. Only an event's own instance, which `ownId` names, has its snapshot.
 */
export async function loadVersions(
  db: Queryable,
  versions: Version[],
): Promise<(version: Version, ownId?: number) => Written | undefined> {
  const keyOf = (version: InstanceKey, id: number): string => `${id} ${instanceKey(version)}`;
  const wanted = versions.flatMap((version) => Object.values(version.sources).map(([id]) => ({ ...version, id })));
  const distinct = [...new Map(wanted.map((each) => [keyOf(each, each.id), each]))];
  type Row = { n: number; event: string | null; instance: string | null; form: string | null };
  const rows =
    distinct.length === 0
      ? []
      : await db.query<Row>(sql`
    select n, instance, (select body from zenith_bus.forms where ${IS_WANTED} and key = form_key) as form,
      (select body from zenith_bus.events where seq = wanted.id and ${IS_WANTED}) as event
    from ${wantedRows(
      distinct.map(([, each]) => each),
      ({ id }) => ({ id }),
      sql`, id bigint`,
    )},
    lateral (select instance, form_key from zenith_bus.facts where ${IS_WANTED} and id = wanted.id limit 1) fact`);
  const stored = new Map(rows.map((row) => [distinct[row.n]?.[0], row]));

  return (version, ownId) => {
    const { rest, ...parts } = version.sources;
    const parsed = new Map(
      unique(Object.values(version.sources).map(([id]) => id)).map((id): [number, Written] => {
        const { event, instance, form } = stored.get(keyOf(version, id)) ?? {};
        if (event) return [id, (parseExact(event) as { instance: Written }).instance];
        const kept = parseExact(instance ?? '{}') as Written;
        return [id, form ? { ...kept, formData: parseExact(form) } : kept];
      }),
    );
    if (parsed.size === 0) return undefined;
    const instance: Written = { ...(rest && parsed.get(rest[0])), status: version.status };
    if (rest?.[0] !== ownId) delete instance.definitionSnapshot;
    for (const [part, [id]] of Object.entries(parts)) instance[part] = parsed.get(id)?.[part];
    return instance;
  };
}

export async function readVersion(db: Queryable, version: Version, ownId?: number): Promise<Written | undefined> {
  return (await loadVersions(db, [version]))(version, ownId);
}

/** Keeps the instances of these facts apart from any event. Many facts repeat a form, which is stored once. */
export async function keepInstances(
  db: Queryable,
  kept: (InstanceKey & { id: number; instance: Written })[],
): Promise<void> {
  if (kept.length === 0) return;
  const forms: (InstanceKey & { key: string; body: string })[] = [];
  const rows = kept.map(({ tenantId, instanceId, id, instance }) => {
    const body = instance.formData ? stringifyExact(instance.formData) : undefined;
    const key = body && hash('sha256', body, 'base64url');
    if (body && key) forms.push({ tenantId, instanceId, key, body });
    // The form's place is kept, so that the keys come back in their order.
    const json = stringifyExact({ ...instance, ...(body && { formData: null }), definitionSnapshot: undefined });
    return { tenantId, instanceId, id, key, json };
  });
  if (forms.length > 0) {
    const values = valuesOfEach(forms, { tenantId: 'text', instanceId: 'text', key: 'text' }, 'body');
    await db.query(sql`insert into zenith_bus.forms ${values} on conflict do nothing`);
  }
  await db.query(sql`
    update zenith_bus.facts set instance = json, form_key = key
    from ${wantedRows(rows, (row) => row, sql`, id bigint, key text, json text`)} where ${IS_WANTED} and facts.id = wanted.id`);
}

/** For retention, before it deletes these events. */
export async function keepInstancesOfEvents(db: Queryable, seqs: number[]): Promise<void> {
  for await (const events of readEvents(db, sql`seq = any (${seqs})`)) {
    const slice = new Slice();
    const kept: Parameters<typeof keepInstances>[1] = [];
    for (const { tenantId, instanceId, seq: id, body } of events) {
      if (slice.isOver(body.length)) await slice.next(tenantId);
      const { instance } = parseExact(body) as { instance?: Written };
      if (instance) kept.push({ tenantId, instanceId, id, instance });
    }
    await keepInstances(db, kept);
  }
}
