// The task_decision job, which sends one press of Approve or Reject to the host's actOnTask.

import type { State } from '../../approvals/approval.ts';
import { readVersion } from '../../approvals/instances.ts';
import type { Reader } from '../../approvals/reader.ts';
import { readInstanceRows } from '../../approvals/rows.ts';
import { oneLine } from '../../base/text.ts';
import { formatHeadline } from '../../connectors/message.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { one } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { hostQueues } from '../../host/gates.ts';
import type { HostPort } from '../../host/host.ts';
import type { Job, JobType, SettledJob } from '../../jobs/job.ts';
import { waitForTurn } from '../../jobs/turn.ts';
import { parseExact } from '../../json/parse.ts';
import { beforeSending, failure, type Outcome } from '../../outbound/outcome.ts';
import type { CardOptions, CardRow } from '../cards/card.ts';
import { pushCards } from '../chat/updates.ts';
import { readPolicy } from '../directory/policy.ts';
import { readRecipients } from '../directory/recipients.ts';
import { userKey } from '../directory/user.ts';
import { addNotifications } from '../inbox/inbox.ts';
import {
  belongsToTask,
  DECISION_FAILED,
  DECISION_JOB,
  DECISION_UNCONFIRMED,
  type Decision,
  ENDING_BY_CHOICE,
  explainFailedDecision,
  isCardOfDecision,
  MAY_HAVE_ACTED,
  readDecisionState,
} from './decision.ts';

export function decisionJobType(
  db: Queryable,
  host: HostPort,
  reader: Reader,
  options: CardOptions,
  timeoutMs: number,
): JobType {
  return {
    name: DECISION_JOB,
    pool: 'decisions',
    isInteractive: true,
    queues: () => hostQueues(host, 'actOnTask'),
    prepare: async () => async (job, mayStart) => {
      if (job.attemptCount === 1 && !(await beforeSending(waitForTurn(db, job, timeoutMs))))
        return failure('released', 'host_paused', 'Not sent: the host is failing, or is busy with earlier decisions');
      const decision = readDecision(job);
      const key = { tenantId: decision.tenantId, instanceId: decision.instanceId };
      // A repeat that the host will drop must not be taken for stale because the first attempt has acted.
      const isRepeat = job.mayHaveArrived && job.repeat === 'deduplicated';
      const isReadable = decision.sourceId || reader.isOfferedByHost;
      const reading = isReadable && !isRepeat ? await beforeSending(reader.readNow(key, timeoutMs)) : undefined;
      if (reading && reading.kind !== 'delivered') {
        const message = `Not sent: the host did not say how the instance stands: ${reading.errorMessage}`;
        return { ...failure('notSent', 'host_unavailable', message), blamesReceiver: reading.blamesReceiver };
      }
      const formData = await beforeSending(readDecidedForm(db, decision));
      const skipped = await beforeSending(skipIfStale(db, job));
      if (skipped) return skipped;
      const { tenantId, input } = parseExact(decision.call) as { tenantId: unknown; input: object };
      const call = { sourceId: decision.sourceId, tenantId, input: { ...input, formData } };
      const terms = { operationKey: job.operationKey, timeoutMs, mayStart };
      return (await host.call({ operation: 'actOnTask', ...call, ...terms })).outcome;
    },
    async onSettled(tx, settled) {
      for (const settledJob of settled) await pushCards(tx, await applyToCards(tx, settledJob), options);
    },
    async describe(jobs) {
      const recipients = await readRecipients(db, jobs.map(readDecision));
      return jobs
        .map(readDecision)
        .map((decision) => ({ ...decision, userName: recipients.get(userKey(decision))?.name ?? null }));
    },
  };
}

function readDecision(job: Job): Decision {
  return job.payload as Decision;
}

async function readDecidedForm(db: Queryable, { tenantId, instanceId, formHash }: Decision): Promise<unknown> {
  const [row] = (await readInstanceRows(db, [{ tenantId, instanceId }])).values();
  const { sources, formHash: current } = JSON.parse(row?.state ?? '{}') as Partial<State>;
  if (!sources?.formData || current !== formHash) return null;
  return (await readVersion(db, { tenantId, instanceId, sources: { formData: sources.formData } }))?.formData;
}

async function skipIfStale(db: Queryable, job: Job): Promise<Outcome | undefined> {
  const decision = readDecision(job);
  const { isOffered, formHash, hasOtherDecision } = await readDecisionState(db, decision, job.id);
  // The card is read after the other decisions, because a decision that succeeds closes the card in the commit that
  // ends it.
  const cards = await db.query(sql`select id from zenith_bus.cards where ${isCardOfDecision(decision)}`);
  if (!isOffered || cards.length === 0) {
    return failure(
      'skipped',
      'task_moved',
      'Not sent: the task has ended, changed hands or come back in another round',
    );
  }
  if (formHash !== decision.formHash) return failure('skipped', 'form_changed', 'Not sent: the form data has changed');
  return hasOtherDecision
    ? failure('skipped', 'decision_in_progress', 'Not sent: the task has another decision')
    : undefined;
}

/** Shows the end of a decision's job on its cards, and returns the cards that changed. */
async function applyToCards(tx: Writable, { job, status, outcome }: SettledJob): Promise<CardRow[]> {
  const decision = readDecision(job);
  if (status === 'success') return closeTaskCards(tx, decision);
  if (status === 'skipped' || status === 'cancelled') return reopenCard(tx, job, outcome);
  return tx.query(sql`
    update zenith_bus.cards set state = 'unconfirmed', refusal = null, updated_at = now() where ${isCardOfDecision(decision)} returning *`);
}

/**
 * Closes the task's cards, including the other candidates', without waiting for the host's event. If the decision's own
 * card has closed, the task has moved on, and any open cards belong to a later offer and stay open.
 */
function closeTaskCards(tx: Queryable, decision: Decision): Promise<CardRow[]> {
  const { tenantId, userId, choice } = decision;
  return tx.query(sql`
    update zenith_bus.cards set state = 'closed', ending = ${ENDING_BY_CHOICE[choice]}, refusal = null, updated_at = now(),
      taken_by_id = nullif(${userId}, user_id), taken_by_name = (
        select name from zenith_bus.recipients where tenant_id = ${tenantId} and user_id = ${userId} and cards.user_id <> ${userId})
    where ${belongsToTask(decision)} and state <> 'closed' and exists (select from zenith_bus.cards where ${isCardOfDecision(decision)})
    returning *`);
}

/** Reopens the card. The reason also goes to the user's inbox, because the user may have left the page. */
async function reopenCard(tx: Writable, job: Job, outcome: Outcome | undefined): Promise<CardRow[]> {
  const decision = readDecision(job);
  const [recipient] = (await readRecipients(tx, [decision])).values();
  const locale = recipient?.locale ?? (await readPolicy(tx, decision.tenantId)).locale;
  const { mayHaveArrived } = await one<{ mayHaveArrived: boolean }>(
    tx,
    sql`select may_have_arrived from zenith_bus.workflow_jobs where id = ${job.id}`,
  );
  const refusal = oneLine((mayHaveArrived ? MAY_HAVE_ACTED : explainFailedDecision(outcome))[locale], 1000);
  const cards = await tx.query<CardRow>(sql`
    update zenith_bus.cards set state = 'open', refusal = ${refusal}, updated_at = now() where ${isCardOfDecision(decision)} returning *`);

  // A closed card shows how the task really ended, so a doubt is no longer worth telling. A refusal is.
  if (mayHaveArrived && cards.length === 0) return cards;
  const { tenantId, instanceId, taskId, userId } = decision;
  const pressed = await tx.query<CardRow>(sql`
    select * from zenith_bus.cards
    where ${belongsToTask(decision)} and user_id = ${userId} and offer_seq = ${decision.offerSeq} order by id desc limit 1`);
  await addNotifications(
    tx,
    pressed.map(({ eventSeq, title, link }) => ({
      tenantId,
      instanceId,
      taskId,
      userId,
      eventSeq,
      kind: 'decision',
      key: `decision ${job.id}`,
      title: formatHeadline(mayHaveArrived ? DECISION_UNCONFIRMED : DECISION_FAILED, title, locale),
      content: refusal,
      link: link ?? undefined,
    })),
  );
  return cards;
}
