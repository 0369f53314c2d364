// Handles a press of Approve or Reject: stores a task_decision job, and starts its first attempt at once.

import { audit } from '../../access/audit.ts';
import type { Caller } from '../../api/caller.ts';
import { formatHostId, hostIdText } from '../../api/host-id.ts';
import { readTask } from '../../approvals/rows.ts';
import type { Task } from '../../approvals/task.ts';
import { BusError, conflict, forbidden } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { type Database, findOne, type Queryable, type Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { PublishedIds } from '../../events/facts.ts';
import { buildOperationGate, ensureCallerGate, type HostGateOptions } from '../../host/gates.ts';
import { breakerRules } from '../../jobs/breaker.ts';
import { enqueueJobs } from '../../jobs/enqueue.ts';
import { ensureGate, lockGate } from '../../jobs/gates.ts';
import type { StartedJob } from '../../jobs/runner.ts';
import type { Worker } from '../../jobs/worker.ts';
import { parseExact } from '../../json/parse.ts';
import { stringifyExact } from '../../json/raw.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { type CardOptions, type CardRow, showCard } from '../cards/card.ts';
import { ownedBy } from '../directory/user.ts';
import {
  CHECK_IN_HOST,
  type Choice,
  DECIDE_IN_HOST,
  DECISION_JOB,
  type Decision,
  decisionGate,
  decisionOrderKey,
  explainFailedDecision,
  IN_PROGRESS,
  NO_LONGER_YOURS,
  REVISED,
  readDecisionState,
} from './decision.ts';

export interface CardDeps {
  db: Database;
  worker: Worker;
  settings: CardOptions;
  hostRules: HostGateOptions;
}

interface CardPress {
  card: CardRow;
  choice: Choice;
  comment: string | null;
  /** A last check, in the transaction that stores the job. */
  check?(tx: Writable): Promise<void>;
}

/** Resolves once the job is stored. Throws a 409 if the card cannot be decided. */
export async function startDecision(deps: CardDeps, caller: Caller, press: CardPress): Promise<StartedJob> {
  const { db, worker, settings, hostRules } = deps;
  const { card } = press;
  if (!showCard(card, settings).actionable) throw notActionableError(card);
  // An engine vouches for its users only in its own approvals.
  if (caller.sourceId && caller.sourceId !== card.sourceId) throw forbidden(DECIDE_IN_HOST);
  const gate = decisionGate(card);
  if (!card.sourceId) {
    await ensureGate(db, buildOperationGate('actOnTask', hostRules));
    await ensureCallerGate(db, 'actOnTask', {
      key: gate,
      deadHoldsOrder: false,
      ...breakerRules(hostRules.retryBaseMs),
    });
  }
  return worker.runNow(db, DECISION_JOB, async (tx) => {
    // A tenant's presses are stored one at a time, so that each sees the jobs before it.
    await lockGate(tx, gate);
    const jobId = await storeDecision(tx, caller, press);
    await press.check?.(tx);
    return jobId;
  });
}

/** For the inbox, which waits for the outcome of the first attempt. */
export async function decideAndWait(
  deps: CardDeps,
  caller: Caller,
  id: number,
  choice: Choice,
  comment: string | null,
): Promise<CardRow> {
  const card = await findCard(deps.db, caller, id);
  const outcome = await (await startDecision(deps, caller, { card, choice, comment })).outcome;
  if (outcome.kind !== 'delivered') throw failedPressError(outcome);
  return findCard(deps.db, caller, id);
}

function findCard(db: Queryable, caller: Caller, id: number): Promise<CardRow> {
  return findOne(db, text('card', '卡片'), sql`select * from zenith_bus.cards where id = ${id} and ${ownedBy(caller)}`);
}

async function storeDecision(tx: Writable, caller: Caller, { card, choice, comment }: CardPress): Promise<number> {
  const { id, tenantId, instanceId, userId, offerSeq } = card;
  const offer = { tenantId, instanceId, taskId: card.taskId as string, userId, offerSeq };
  const orderKey = decisionOrderKey(offer);
  const [pressed] = await tx.query<Pick<CardRow, 'formHash'>>(sql`
    update zenith_bus.cards set state = 'unconfirmed', refusal = null, updated_at = now()
    where id = ${id} and state = 'open' returning form_hash`);
  if (!pressed) throw notActionableError(await findCard(tx, caller, id));
  const { isOffered, hasOtherDecision, formHash } = await readDecisionState(tx, offer);
  const task = (await readTask(tx, offer))?.task;
  if (!task || !isOffered) throw conflict('card_closed', NO_LONGER_YOURS);
  // The form has changed, and the subscriber has not yet replaced this card.
  if (pressed.formHash !== formHash) throw conflict('card_closed', REVISED);
  if (hasOtherDecision) throw conflict('decision_in_progress', IN_PROGRESS);

  // The job refers to the event that made the card, or to none if retention has deleted it. The lock stops retention
  // from deleting the event before this commit.
  const [event] = await tx.query<{ seq: number }>(
    sql`select seq from zenith_bus.events where seq = ${card.eventSeq} for key share`,
  );
  const { tenantId: publishedTenant, ...ids } = readPublishedIds(task, userId);
  const call = stringifyExact({ tenantId: publishedTenant, input: { ...ids, decision: choice, comment } });
  const payload: Decision = { ...offer, formHash, call, choice, sourceId: card.sourceId || undefined };
  const job = {
    jobType: DECISION_JOB,
    gate: decisionGate(card),
    tenantId,
    eventSeq: event?.seq ?? null,
    orderKey,
    payload,
  };
  const [jobId] = (await enqueueJobs(tx, [
    { ...job, idempotencyKey: `decision ${crypto.randomUUID()}`, doubt: undefined },
  ])) as [number];
  await audit(tx, caller, `card.${choice}`, { id, tenantId }, { jobId, instanceId, taskId: offer.taskId, userId });
  return jobId;
}

function readPublishedIds(
  task: Task,
  userId: string,
): Record<'tenantId' | 'instanceId' | 'taskId' | 'userId', unknown> {
  const [tenantId, instanceId, taskId, assigneeId] = parseExact(task.publishedIds ?? '') as PublishedIds;
  const users = [assigneeId, ...(parseExact(task.candidates ?? '[]') as unknown[])];
  return {
    tenantId,
    instanceId,
    taskId,
    userId: users.find((user) => hostIdText(user) === userId) ?? formatHostId(userId),
  };
}

function notActionableError({ state, ending }: CardRow): BusError {
  if (state === 'unconfirmed') return conflict('card_unconfirmed', CHECK_IN_HOST);
  if (ending === 'revised') return conflict('card_closed', REVISED);
  if (state === 'closed') return conflict('card_closed', text('This task has already ended.', '该任务已结束。'));
  return conflict('no_host', DECIDE_IN_HOST);
}

function failedPressError(outcome: Outcome): BusError {
  if (outcome.kind === 'unknown') return new BusError(502, 'card_unconfirmed', CHECK_IN_HOST);
  if (outcome.kind === 'skipped' || outcome.errorCode === 'host_refused')
    return conflict(outcome.errorCode as string, explainFailedDecision(outcome));
  return new BusError(502, 'host_unavailable', explainFailedDecision(outcome));
}
