// Who has an approval: its tasks that wait for a decision.
import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTime } from '../../api/fields.ts';
import { IS_OPEN_TASK } from '../../approvals/rows.ts';
import { IS_WANTED, wantedRows } from '../../approvals/store.ts';
import type { Task } from '../../approvals/task.ts';
import { groupBy } from '../../base/collections.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { candidatesOf } from '../../events/facts.ts';
import type { InstanceKey } from '../../events/opened.ts';
import { readRecipients } from '../../people/directory/recipients.ts';
import { userKey } from '../../people/directory/user.ts';

/** For each row of a list. An instance's detail has all. */
const MAX_LISTED = 20;

export const openTaskView = z.object({
  taskId: shownHostId,
  nodeName: z.string(),
  /** Null while its candidates may claim it. */
  holderId: shownHostId.nullable(),
  holderName: z.string().nullable(),
  candidateIds: z.array(shownHostId),
  /** Since when its present holder, or its candidates, have had it. */
  since: shownTime,
  dueAt: shownTime.nullable(),
});
nameSchemas({ OpenTask: openTaskView });
type OpenTask = z.input<typeof openTaskView>;

export function showOpenTasks(tasks: Task[], nameOf: (userId: string) => string | null | undefined): OpenTask[] {
  return tasks
    .filter(({ status, isCc }) => status === 'pending' && !isCc)
    .sort((a, b) => a.since - b.since || a.taskId.localeCompare(b.taskId, 'en', { numeric: true }))
    .map(({ taskId, nodeName, assigneeId, assigneeName, since, dueAt, candidates }) => ({
      taskId,
      nodeName,
      holderId: assigneeId ?? null,
      holderName: assigneeName ?? ((assigneeId && nameOf(assigneeId)) || null),
      candidateIds: candidatesOf({ candidates }),
      since: new Date(since),
      dueAt: dueAt ? new Date(dueAt) : null,
    }));
}

export async function readOpenTasks(db: Queryable, instances: InstanceKey[]): Promise<OpenTask[][]> {
  const rows = await db.query<{ n: number; state: string }>(sql`
    select n, state from ${wantedRows(instances)}, lateral (
      select state from zenith_bus.tasks where ${IS_WANTED} and ${IS_OPEN_TASK} and since is not null order by since limit ${MAX_LISTED}) task`);
  const byInstance = groupBy(rows, ({ n }) => n);
  const tasks = instances.map((_instance, n) => (byInstance.get(n) ?? []).map(({ state }): Task => JSON.parse(state)));
  const holders = instances.flatMap(({ tenantId }, n) =>
    (tasks[n] ?? []).map((task) => ({ tenantId, userId: task.assigneeId ?? '' })),
  );
  const recipients = await readRecipients(db, holders);
  return instances.map(({ tenantId }, n) =>
    showOpenTasks(tasks[n] ?? [], (userId) => recipients.get(userKey({ tenantId, userId }))?.name),
  );
}
