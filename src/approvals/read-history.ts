// Reads an instance's history. The API, the timeline, the sheet and the export all use this, so they cannot disagree.
import { countWithin, unique } from '../base/collections.ts';
import { runInSlice, Slice } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type Fact, type Person, parseFact } from '../events/facts.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';
import { hashJsonValue } from '../json/canonical.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Approval } from './approval.ts';
import { type Entry, historyOf } from './history.ts';
import { bytesOf, loadVersions, type Version } from './instances.ts';
import { historyTooLarge, MAX_HISTORY_BYTES, readFacts } from './store.ts';

/** Each field's name, and the JSON of its value as it was published. */
export type Form = [field: string, json: string][];

/** `from` and `to` are JSON as it was published, or null where the form lacks the field. */
export interface Change {
  field: string;
  from: string | null;
  to: string | null;
}

export interface HistoryEntry extends Entry {
  changes: Change[];
}

export interface History {
  facts: Fact[];
  approval: Approval;
  entries: HistoryEntry[];
  getForm(hash: string | undefined): Form;
  nameOf(userId: string | null | undefined): string | undefined;
}

export async function readAllFacts(db: Queryable, instance: InstanceKey): Promise<Fact[]> {
  const [facts] = await readFacts(db, [instance]);
  const isLeftOut =
    !facts && (await db.query(sql`select id from zenith_bus.facts where ${isOfInstance(instance)} limit 1`)).length > 0;
  if (isLeftOut) throw historyTooLarge();
  return runInSlice(instance.tenantId, 100 * (facts?.length ?? 0), () => (facts ?? []).map(parseFact));
}

export async function readHistory(db: Queryable, instance: InstanceKey): Promise<History> {
  const facts = await readAllFacts(db, instance);
  const { approval, entries } = await runInSlice(instance.tenantId, 100 * facts.length, () => historyOf(facts));
  const [forms, names] = [await readForms(db, instance, facts), await readNames(db, instance, facts)];
  const getForm = (hash: string | undefined): Form => forms.get(hash) ?? [];
  const named = (person?: Person): Person | undefined =>
    person && { id: person.id, name: names.get(person.id) ?? person.name };

  const slice = new Slice();
  const whole: HistoryEntry[] = [];
  let bytes = 0;
  for (const entry of entries) {
    if (slice.isOver()) await slice.next(instance.tenantId);
    const changes = entry.formBefore ? diffForms(getForm(entry.formBefore), getForm(entry.form)) : [];
    // A form that alternates is stored once, but reported at every change. So the changes need a limit of their own.
    for (const { field, from, to } of changes) bytes += field.length + (from?.length ?? 0) + (to?.length ?? 0);
    if (bytes > MAX_HISTORY_BYTES) throw historyTooLarge();
    const [user, to, onBehalfOf, setOffBy] = [entry.user, entry.to, entry.onBehalfOf, entry.setOffBy].map(named);
    whole.push({ ...entry, user, to, onBehalfOf, setOffBy, changes });
  }
  return { facts, approval, entries: whole, getForm, nameOf: (userId) => names.get(userId ?? '') };
}

/** Each version of the form, by its hash. */
async function readForms(db: Queryable, key: InstanceKey, facts: Fact[]): Promise<Map<string | undefined, Form>> {
  const versions = new Map<string, Version>();
  for (const { id, instance } of facts) {
    if (!instance?.formHash || versions.has(instance.formHash)) continue;
    versions.set(instance.formHash, { ...key, sources: { formData: [id, instance.bytes] } });
  }
  const [forms, slice] = [new Map<string | undefined, Form>(), new Slice()];
  let bytes = 0;
  for (const waiting = [...versions]; waiting.length > 0; ) {
    const page = waiting.splice(
      0,
      countWithin(waiting, MIB, ([, version]) => bytesOf(version)),
    );
    const parse = await loadVersions(
      db,
      page.map(([, version]) => version),
    );
    for (const [hash, version] of page) {
      if (slice.isOver(bytesOf(version))) await slice.next(key.tenantId);
      const form: Form = Object.entries(parse(version)?.formData ?? {}).map(([field, value]) => [
        field,
        stringifyExact(value),
      ]);
      bytes += form.reduce((sum, [field, json]) => sum + field.length + json.length, 0);
      if (bytes > MAX_HISTORY_BYTES) throw historyTooLarge();
      forms.set(hash, form);
    }
  }
  return forms;
}

/** An actor's name is often only a login, so the recipients' comes before it, and an assignee's or initiator's first. */
async function readNames(db: Queryable, { tenantId }: InstanceKey, facts: Fact[]): Promise<Map<string, string>> {
  const actors = facts.flatMap(({ actor }) => actor ?? []);
  const others = facts.flatMap(({ task, listed = [], instance }): Person[] => [
    { id: instance?.initiatorId ?? '', name: instance?.initiatorName },
    ...[...listed, ...(task ? [task] : [])].map(({ assigneeId, assigneeName }) => ({
      id: assigneeId ?? '',
      name: assigneeName,
    })),
  ]);
  const recipients = await db.query<Person>(sql`
    select user_id as id, name from zenith_bus.recipients
    where tenant_id = ${tenantId} and user_id = any (${unique([...actors, ...others].map(({ id }) => id))})`);
  return new Map([...actors, ...recipients, ...others].flatMap(({ id, name }) => (id && name ? [[id, name]] : [])));
}

export function diffForms(before: Form, after: Form): Change[] {
  const [old, current] = [new Map(before), new Map(after)];
  const hashJson = (json: string | null): string => hashJsonValue(parseExact(json ?? 'null'));
  return unique([...current.keys(), ...old.keys()])
    .map((field) => ({ field, from: old.get(field) ?? null, to: current.get(field) ?? null }))
    .filter(({ from, to }) => from !== to && hashJson(from) !== hashJson(to));
}
