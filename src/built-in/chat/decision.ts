// What a task_decision job holds, and when it may still go to the host.
import { one, type Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { type InstanceKey, instanceKey } from '../../events/dispatched.ts';

export const DECISION_JOB = 'task_decision';

export const DECIDED = { approve: 'approved', reject: 'rejected' } as const;
export type Choice = keyof typeof DECIDED;

export interface TaskKey extends InstanceKey {
  taskId: string;
}

/** The job's payload. */
export interface Decision extends TaskKey {
  userId: string;
  /** With `userId`, the offer that the card stood for. It ends with the round, and when the task changes hands. */
  offerSeq: number;
  formHash: string | null;
  /** The JSON of the tenant and the input, with ids as the host published them. */
  call: string;
  choice: Choice;
}

export function orderKeyOf(task: TaskKey): string {
  return `decision ${JSON.stringify(task.taskId)}${instanceKey(task)}`;
}

export function isOfTask({ tenantId, instanceId, taskId }: TaskKey): Sql {
  return sql`instance_id = ${instanceId} and tenant_id = ${tenantId} and task_id = ${taskId}`;
}

/** The card that stands for a decision's offer now. It may have replaced the one that was pressed. */
export function isItsCard(decision: Decision): Sql {
  return sql`${isOfTask(decision)} and state <> 'closed' and user_id = ${decision.userId} and offer_seq = ${decision.offerSeq}`;
}

export interface Standing {
  isOffered: boolean;
  formHash: string | null;
  /** Another decision of the task is out, or may have taken effect and may yet be sent again. */
  hasRival: boolean;
}

export function readStanding(
  db: Queryable,
  decision: Pick<Decision, keyof TaskKey | 'userId' | 'offerSeq'>,
  ownJobId = 0,
): Promise<Standing> {
  const { tenantId, instanceId, userId, offerSeq } = decision;
  const offerOf = (user: Sql, seq: Sql): Sql => sql`exists (
    select from zenith_bus.tasks, jsonb_array_elements(offers) offer
    where ${isOfTask(decision)} and offer ->> 0 = ${user} and (offer -> 1)::bigint = ${seq}::bigint)`;
  return one(
    db,
    sql`
    select ${offerOf(sql`${userId}`, sql`${offerSeq}`)} as is_offered,
      (select form_hash from zenith_bus.instances where instance_id = ${instanceId} and tenant_id = ${tenantId}),
      exists (
        select from zenith_bus.workflow_jobs job
        where order_key = ${orderKeyOf(decision)} and job.status in ('pending', 'running', 'retrying', 'dead') and id <> ${ownJobId}
          and (job.status = 'running' or ${offerOf(sql`payload ->> 'userId'`, sql`(payload ->> 'offerSeq')`)})
      ) as has_rival`,
  );
}
