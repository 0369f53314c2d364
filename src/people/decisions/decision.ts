// A decision: the payload of its job, the checks that it is still valid, and what the user is told if it fails.

import { type Text, text } from '../../base/text.ts';
import { one, type Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { type InstanceKey, instanceKey } from '../../events/opened.ts';
import { hostGate } from '../../host/gates.ts';
import type { Owner } from '../../host/host.ts';
import { IS_UNFINISHED } from '../../jobs/conditions.ts';
import type { Outcome } from '../../outbound/outcome.ts';

export const DECISION_JOB = 'task_decision';

export const ENDING_BY_CHOICE = { approve: 'approved', reject: 'rejected' } as const;
export type Choice = keyof typeof ENDING_BY_CHOICE;

interface TaskKey extends InstanceKey {
  taskId: string;
}

/** The job's payload. */
export interface Decision extends TaskKey, Owner {
  userId: string;
  /**
   * With `userId`, identifies the offer that the card was made for. An offer ends with its round, or when the task is
   * reassigned.
   */
  offerSeq: number;
  formHash: string | null;
  /** The JSON of the tenant and the input, with ids as the host published them. */
  call: string;
  choice: Choice;
}

/** Each tenant has its own behind the host's, so that one tenant's failures refuse no other's presses. */
export function decisionGate({ tenantId, sourceId }: Owner): string {
  return sourceId ? hostGate('actOnTask', sourceId) : `decisions:${tenantId}`;
}

export function decisionOrderKey(task: TaskKey): string {
  return `decision ${JSON.stringify(task.taskId)}${instanceKey(task)}`;
}

export function belongsToTask({ tenantId, instanceId, taskId }: TaskKey): Sql {
  return sql`instance_id = ${instanceId} and tenant_id = ${tenantId} and task_id = ${taskId}`;
}

/** The condition for the unclosed card of a decision's offer. That card may have replaced the one that was pressed. */
export function isCardOfDecision(decision: Decision): Sql {
  return sql`${belongsToTask(decision)} and state <> 'closed' and user_id = ${decision.userId} and offer_seq = ${decision.offerSeq}`;
}

interface DecisionState {
  isOffered: boolean;
  formHash: string | null;
  /** Another decision on the task is being sent, or is unfinished and its offer still stands. */
  hasOtherDecision: boolean;
}

/**
 * Reads what a decision depends on in one statement, and so from one snapshot. A task's `offers` is an array of
 * `[userId, seq]`. The list of statuses is that of the partial index on `order_key`.
 */
export function readDecisionState(
  db: Queryable,
  decision: Pick<Decision, keyof TaskKey | 'userId' | 'offerSeq'>,
  ownJobId = 0,
): Promise<DecisionState> {
  const { tenantId, instanceId, userId, offerSeq } = decision;
  const offerExists = (user: Sql, seq: Sql): Sql => sql`exists (
    select from zenith_bus.tasks, jsonb_array_elements(offers) offer
    where ${belongsToTask(decision)} and offer ->> 0 = ${user} and (offer -> 1)::bigint = ${seq}::bigint)`;
  return one(
    db,
    sql`
    select ${offerExists(sql`${userId}`, sql`${offerSeq}`)} as is_offered,
      (select form_hash from zenith_bus.instances where instance_id = ${instanceId} and tenant_id = ${tenantId}),
      exists (
        select from zenith_bus.job_queue job
        where order_key = ${decisionOrderKey(decision)} and ${IS_UNFINISHED} and id <> ${ownJobId}
          and (job.status = 'running' or ${offerExists(sql`payload ->> 'userId'`, sql`(payload ->> 'offerSeq')`)})
      ) as has_other_decision`,
  );
}

export const CHECK_IN_HOST = text(
  'Your decision may or may not have been recorded. Check it in the approval system.',
  '无法确认你的操作是否已生效，请到审批系统中查看。',
);
export const IN_PROGRESS = text('Another decision on this task is under way.', '该任务已有另一项审批操作正在处理。');
export const REVISED = text('The request has changed. Decide from its new card.', '申请内容已变更，请在新卡片上操作。');
export const NO_LONGER_YOURS = text('This task is no longer yours to decide.', '该任务已不再由你处理。');
export const DECIDE_IN_HOST = text('Open the approval system to decide on this task.', '请到审批系统中处理该任务。');
export const DECISION_FAILED = text('Your decision did not go through', '审批操作未生效');
export const DECISION_UNCONFIRMED = text('Your decision was not confirmed', '审批操作未得到确认');
export const MAY_HAVE_ACTED = text(
  'The approval system never confirmed your decision. Check the task there, and decide again if it still waits for you.',
  '审批系统始终未确认你的操作。请到审批系统中查看，如果任务仍待你处理，请重新操作。',
);

const FAILURE_TEXTS: Record<string, Text> = {
  host_paused: text(
    'The approval system is having trouble. Nothing was sent, so try again later.',
    '审批系统暂时不可用，操作未提交，请稍后再试。',
  ),
  task_moved: NO_LONGER_YOURS,
  decision_in_progress: IN_PROGRESS,
  form_changed: text(
    'The request has changed since you decided. Look at it again.',
    '申请内容在你操作后已变更，请重新查看。',
  ),
};

/** Tells the user why a decision did not go through. `outcome` is undefined if an operator cancelled the job. */
export function explainFailedDecision(outcome: Outcome | undefined): Text {
  if (!outcome)
    return text('An operator cancelled your decision. Please make it again.', '管理员已取消你的操作，请重新处理。');
  const { errorCode = '', errorMessage = '' } = outcome;
  if (errorCode === 'host_refused') return text(errorMessage, errorMessage);
  return (
    FAILURE_TEXTS[errorCode] ??
    text('The approval system did not take the request. Nothing was changed.', '审批系统未接受该请求，未做任何更改。')
  );
}
