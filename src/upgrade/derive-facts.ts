// The part of migration 023 that needs the model: the facts of stored events, and the rows that follow from them. It runs
// once, before anything reads these rows.

import { applyUpdates, type CacheDeps } from '../approvals/cache.ts';
import { historyOf } from '../approvals/history.ts';
import { keepInstances, type Written } from '../approvals/instances.ts';
import type { News } from '../approvals/news.ts';
import { briefOfApproval } from '../approvals/news.ts';
import { readInstanceRows } from '../approvals/rows.ts';
import { MAX_HISTORY_BYTES, readEvents, readFacts, storeFacts } from '../approvals/store.ts';
import { SYSTEM_USER } from '../approvals/task.ts';
import { type Queryable, readInBatches, type Writable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { StoredEvent } from '../dispatch/check.ts';
import { checkEvents, selectStoredEvents } from '../dispatch/check.ts';
import { describe, type Fact, parseFact, type StoredFact, statementOf } from '../events/facts.ts';
import { MAY_HAVE_LISTENERS } from '../events/listeners.ts';
import { type InstanceKey, isOfInstance } from '../events/opened.ts';
import { storedEvent, storedInstance } from '../events/schema.ts';
import { hasUnfinishedDispatch } from '../jobs/conditions.ts';
import { changeJob } from '../jobs/edit.ts';
import { parseExact } from '../json/parse.ts';
import { digestOf, entriesOfSheet } from '../sheets/digest.ts';

const FETCH_ROWS = 200;

export interface DeriveDeps extends CacheDeps {
  timeZone: string;
  tell(tx: Writable, news: News[]): Promise<unknown>;
}

export async function deriveFacts(tx: Writable, deps: DeriveDeps): Promise<void> {
  // The update's row lock makes a second process wait, and then find the work done.
  const [claimed] = await tx.query(
    sql`update zenith_bus.installation set facts_derived = true where not facts_derived returning id`,
  );
  if (!claimed) return;
  await deriveFromEvents(tx, deps.timeZone);
  await deriveFromCopies(tx);
  await checkUnlimitedEvents(tx, deps);
  await tx.query(sql`analyze zenith_bus.facts`);
  await rebuildRows(tx, deps);
  await convertWaitingWrites(tx);
  await judgeSheets(tx);
}

async function deriveFromEvents(tx: Queryable, zone: string): Promise<void> {
  for await (const events of readEvents(tx, sql`true`)) {
    const facts = events.flatMap(({ seq, body, occurredAt, timeSupplied, ...key }): [InstanceKey, Fact][] => {
      const written = parseExact(body) as Written;
      const { data: event } = storedEvent.safeParse(written);
      if (!event) return [];
      const position = { id: seq, seq, at: occurredAt.getTime(), timeSupplied: timeSupplied || undefined };
      return [[key, { ...statementOf(event, written, body.length, zone), ...position }]];
    });
    await storeFacts(tx, facts);
  }
}

/** 0.1.0 accepted any number of listeners, so the events that it left unchecked are checked here, with no limit. */
async function checkUnlimitedEvents(tx: Queryable, deps: DeriveDeps): Promise<void> {
  const events = selectStoredEvents(sql`unchecked ~ ${MAY_HAVE_LISTENERS.source}
    and created_at < (select applied_at from zenith_bus.migrations where version = 14)`);
  for await (const rows of readInBatches<StoredEvent>(tx, events, 10))
    await checkEvents({ ...deps, db: tx, isZoneGuessed: false, maxListeners: Infinity }, rows);
}

async function deriveFromCopies(tx: Queryable): Promise<void> {
  const blanks = sql`select * from zenith_bus.facts where id < 0 and instance is not null`;
  for await (const rows of readInBatches<StoredFact & InstanceKey & { instance: string }>(tx, blanks, FETCH_ROWS)) {
    for (const { tenantId, instanceId, id, body, instance: json } of rows) {
      const [key, written] = [{ tenantId, instanceId }, parseExact(json) as Written];
      const checked = storedInstance.parse(written);
      const instance = describe(checked, json.length);
      await tx.query(sql`
        update zenith_bus.facts set carries = ${instance.carries}, body = ${JSON.stringify({ ...JSON.parse(body), status: checked.status, instance })}
        where ${isOfInstance(key)} and id = ${id}`);
      await keepInstances(tx, [{ ...key, id, instance: written }]);
    }
  }
}

/** Cards that the model finds dead are closed, and those of another form replaced. No notification is made again. */
async function rebuildRows(tx: Writable, deps: DeriveDeps): Promise<void> {
  const own = sql`(instance_id, tenant_id) = (instance.instance_id, instance.tenant_id)`;
  await tx.query(sql`
    update zenith_bus.instances instance set
      definition_id = coalesce(definition_id, (select definition_id from zenith_bus.events where ${own} and body is not null limit 1)),
      event_seq = greatest(event_seq, (
        select max(id) from zenith_bus.facts where ${own} and not ${hasUnfinishedDispatch(sql`facts.id`)}))`);
  const instances = sql`
    select tenant_id, instance_id from zenith_bus.instances instance
    where (select sum(octet_length(body)) from zenith_bus.facts where ${own}) <= ${MAX_HISTORY_BYTES}`;
  for await (const keys of readInBatches<InstanceKey>(tx, instances, FETCH_ROWS)) {
    const { news } = await applyUpdates(
      tx,
      deps,
      keys.map((key) => ({ ...key, events: [] })),
    );
    await tx.query(sql`
      update zenith_bus.cards set form_hash = instance.form_hash from zenith_bus.instances instance
      where cards.instance_id = any (${keys.map(({ instanceId }) => instanceId)}) and cards.state <> 'closed' and cards.form_hash is null
        and (cards.instance_id, cards.tenant_id) = (instance.instance_id, instance.tenant_id)`);
    const told = news.flatMap((each) => {
      const revision =
        each.revision && each.approval.finishedSeq === undefined ? { before: each.approval, offered: [] } : undefined;
      return revision || each.changes.length > 0 ? [{ ...each, revision, repair: undefined }] : [];
    });
    await deps.tell(tx, told);
  }
  await tx.query(sql`delete from zenith_bus.tasks where strpos(state, '"round":') = 0`);
}

type OldTask = { nodeType: string | null };
type OldWrite = Omit<News, 'task' | 'changes'> & {
  subscriber: string;
  formChanged: boolean;
  task?: OldTask;
  changes: { task: OldTask }[];
};

/** A subscriber's write that had been put off now holds its news. */
async function convertWaitingWrites(tx: Queryable): Promise<void> {
  const jobs = sql`
    select job.id as job_id, payload, event.tenant_id, event.instance_id, event_id, definition_id, fact.*,
      array(select distinct offer_seq::float8 from zenith_bus.cards
        where (instance_id, tenant_id) = (event.instance_id, event.tenant_id) and offer_seq < event.seq) as offer_seqs
    from zenith_bus.job_queue job join zenith_bus.events event on event.seq = event_seq, lateral (
      select id, seq, at, body from zenith_bus.facts where (instance_id, tenant_id, id) = (event.instance_id, event.tenant_id, event.seq)) fact
    where job_type = 'subscriber_write' and payload -> 'news' is null`;
  type Row = StoredFact &
    Pick<News, 'tenantId' | 'instanceId' | 'eventId' | 'definitionId'> & {
      jobId: number;
      payload: OldWrite;
      offerSeqs: number[];
    };
  for await (const rows of readInBatches<Row>(tx, jobs, FETCH_ROWS)) {
    for (const { jobId, payload, offerSeqs, tenantId, instanceId, eventId, definitionId, ...stored } of rows) {
      const [row] = (await readInstanceRows(tx, [{ tenantId, instanceId }])).values();
      const fact = parseFact(stored);
      const approval = briefOfApproval(JSON.parse(row?.state ?? '{"sources":{}}'), fact);
      const convert = (task: OldTask): object => ({ ...task, isCc: task.nodeType === 'ccNode' });
      const { subscriber, settings, comment, holders = [], unoffered, task, changes = [], formChanged } = payload;
      const news = {
        ...{ tenantId, instanceId, eventId, definitionId, approval, settings, comment, holders, unoffered },
        ...{ type: fact.type, seq: fact.id, eventSeq: fact.id, actor: fact.actor, nodeName: fact.node?.name },
        task: task && convert(task),
        changes: changes.map((change) => ({
          ...change,
          task: convert(change.task),
          offerSeqs: [...offerSeqs, ...rows.map(({ id }) => id).filter((id) => id < fact.id)],
        })),
        revision: formChanged ? { before: approval, offered: [] } : undefined,
      };
      await changeJob(tx, jobId, { payload: { subscriber, news } });
    }
  }
}

/** Earlier sheets named whoever set off an automatic step, and knew of no change that no event had carried. */
async function judgeSheets(tx: Queryable): Promise<void> {
  type Row = InstanceKey & { token: string; eventSeq: number | null; result: string; decidedAt: Date };
  const sheets = sql`select tenant_id, instance_id, token, event_seq, result, decided_at from zenith_bus.archives`;
  for await (const rows of readInBatches<Row>(tx, sheets, FETCH_ROWS)) {
    const facts = await readFacts(tx, rows);
    for (const [n, { token, eventSeq, result, decidedAt }] of rows.entries()) {
      const own = (facts[n] ?? []).map(parseFact);
      const { entries } = historyOf(own);
      const seq = eventSeq ?? entries.findLast((entry) => entry.result === result && entry.at <= decidedAt)?.id;
      const shown = entriesOfSheet(entries, seq ?? 0);
      if (!shown) continue;
      const isWrong = shown.some(({ action, id, setOffBy, between, isFormInDoubt }) => {
        const wasTakenForApprover =
          action === 'copied' &&
          id < 0 &&
          own.some((fact) => fact.id === id && fact.listed?.[0]?.status === 'approved');
        return (
          (setOffBy && action !== 'finished' && setOffBy.id !== SYSTEM_USER) ||
          between ||
          isFormInDoubt ||
          wasTakenForApprover
        );
      });
      await tx.query(
        sql`update zenith_bus.archives set event_seq = ${seq}, digest = ${isWrong ? token : digestOf(shown)} where token = ${token}`,
      );
    }
  }
}
