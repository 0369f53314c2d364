// The task_decision job: one press of Approve or Reject, to the host's actOnTask.
import { oneLine } from '../../base/one-line.ts';
import { headline } from '../../connectors/message.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { hostQueues } from '../../host/gates.ts';
import type { HostPort } from '../../host/host.ts';
import type { Job, JobType, SettledJob } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import { addNotifications } from '../../messages/inbox.ts';
import { beforeSending, failure, type Outcome } from '../../outbound/outcome.ts';
import { readPolicy } from '../notifications/policy.ts';
import { readRecipients } from '../recipients/recipients.ts';
import type { CardRow, CardSettings } from './card.ts';
import { DECIDED, DECISION_JOB, type Decision, isItsCard, isOfTask, readStanding } from './decision.ts';
import { NOT_DONE, whyNotDone } from './decision-words.ts';
import { pushCards } from './push-cards.ts';

export function decisionJobType(db: Queryable, host: HostPort, settings: CardSettings, timeoutMs: number): JobType {
  return {
    name: DECISION_JOB,
    pool: 'decisions',
    isInteractive: true,
    queues: () => hostQueues(host, 'actOnTask'),
    prepare: async () => async (job, mayStart) => {
      const stale = await beforeSending(whyStale(db, job));
      if (stale) return stale;
      const call = parseExact(decisionOf(job).call) as { tenantId: unknown; input: object };
      const terms = { operationKey: job.operationKey, timeoutMs, mayStart };
      return (await host.call({ operation: 'actOnTask', ...call, ...terms })).outcome;
    },
    async onSettled(tx, settled) {
      for (const each of settled) await pushCards(tx, await showOnCards(tx, each), settings);
    },
  };
}

function decisionOf(job: Job): Decision {
  return job.payload as Decision;
}

async function whyStale(db: Queryable, job: Job): Promise<Outcome | undefined> {
  const decision = decisionOf(job);
  const { isOffered, formHash, hasRival } = await readStanding(db, decision, job.id);
  // After the rivals, since one that succeeds closes the card as it ends.
  const cards = await db.query(sql`select id from zenith_bus.cards where ${isItsCard(decision)}`);
  if (!isOffered || cards.length === 0) {
    return failure(
      'skipped',
      'task_moved',
      'Not sent: the task has ended, changed hands or come back in another round',
    );
  }
  if (formHash !== decision.formHash) return failure('skipped', 'form_changed', 'Not sent: the form data has changed');
  return hasRival ? failure('skipped', 'decision_in_progress', 'Not sent: the task has another decision') : undefined;
}

/** Gives the cards that it changed. */
async function showOnCards(tx: Writable, { job, status, outcome }: SettledJob): Promise<CardRow[]> {
  const decision = decisionOf(job);
  if (status === 'success') return closeAll(tx, decision);
  if (status === 'skipped' || status === 'cancelled') return reopen(tx, job, outcome);
  return tx.query(sql`
    update zenith_bus.cards set state = 'unconfirmed', refusal = null, updated_at = now() where ${isItsCard(decision)} returning *`);
}

/** The other candidates' too, without waiting for the host's event. If the task has moved on, its cards are left alone. */
function closeAll(tx: Queryable, decision: Decision): Promise<CardRow[]> {
  const { tenantId, userId, choice } = decision;
  return tx.query(sql`
    update zenith_bus.cards set state = 'closed', ending = ${DECIDED[choice]}, refusal = null, updated_at = now(),
      taken_by_id = nullif(${userId}, user_id), taken_by_name = (
        select name from zenith_bus.recipients where tenant_id = ${tenantId} and user_id = ${userId} and cards.user_id <> ${userId})
    where ${isOfTask(decision)} and state <> 'closed' and exists (select from zenith_bus.cards where ${isItsCard(decision)})
    returning *`);
}

/** The reason also goes to the inbox, since the person may have left the page. */
async function reopen(tx: Writable, job: Job, outcome: Outcome | undefined): Promise<CardRow[]> {
  const decision = decisionOf(job);
  const [recipient] = (await readRecipients(tx, [decision])).values();
  const locale = recipient?.locale ?? (await readPolicy(tx, decision.tenantId)).locale;
  const refusal = oneLine(whyNotDone(outcome)[locale], 1000);
  const cards = await tx.query<CardRow>(sql`
    update zenith_bus.cards set state = 'open', refusal = ${refusal}, updated_at = now() where ${isItsCard(decision)} returning *`);

  const { tenantId, instanceId, taskId, userId } = decision;
  // Also if the card has closed meanwhile.
  const pressed = await tx.query<CardRow>(sql`
    select * from zenith_bus.cards
    where ${isOfTask(decision)} and user_id = ${userId} and offer_seq = ${decision.offerSeq} order by id desc limit 1`);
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
      title: headline(NOT_DONE, title, locale),
      content: refusal,
      link: link ?? undefined,
    })),
  );
  return cards;
}
