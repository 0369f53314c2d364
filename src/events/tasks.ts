// The bus's copy of tasks.

import { parseTime } from '../api/time.ts';
import { indexBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, sql, toJson, valuesOfEach } from '../db/sql.ts';
import { type DispatchedEvent, type InstanceKey, isNewer, type TaskCopy } from './dispatched.ts';
import type { CheckedTask } from './schema.ts';
import type { EventType } from './types.ts';

const HANDOVERS: EventType[] = ['task.created', 'task.assigned', 'task.transferred', 'task.addSigned'];

function taskKey(task: InstanceKey & { taskId: string }): string {
  return JSON.stringify([task.tenantId, task.instanceId, task.taskId]);
}

function hasEnded(task: { status: string }): boolean {
  return task.status !== 'pending' && task.status !== 'waiting';
}

/** Who has an event's task. Nobody, if the bus already knows that it has ended or moved on. */
export function currentAssignee({ event, taskNow, outdated }: DispatchedEvent): string | undefined {
  if (!('task' in event) || !taskNow || hasEnded(taskNow) || outdated) return undefined;
  const assigneeId = event.task.assigneeId ?? taskNow.assigneeId;
  return assigneeId !== null && assigneeId === taskNow.assigneeId ? assigneeId : undefined;
}

/** The same, but only once it is that person's turn. */
export function pendingAssignee(event: DispatchedEvent): string | undefined {
  return event.taskNow?.status === 'pending' ? currentAssignee(event) : undefined;
}

/** An instance's tasks in the order that things happened to them. */
export function readTasks(db: Queryable, { tenantId, instanceId }: InstanceKey): Promise<TaskCopy[]> {
  return db.query(sql`
    select * from zenith_bus.tasks where instance_id = ${instanceId} and tenant_id = ${tenantId}
    order by action_at nulls last, as_of_seq, task_id`);
}

/** Applies events, in order, to the copies of the tasks that they carry. */
export async function applyToTasks(tx: Queryable, events: DispatchedEvent[], zone: string): Promise<void> {
  let from = 0;
  for (const [index, { type, tenantId, instanceId, occurredAt }] of events.entries()) {
    if (type !== 'instance.returned') continue;
    await applyRun(tx, events.slice(from, index + 1), zone);
    from = index + 1;
    // A resubmission may bring the same tasks back, and their assignees must then hear of them again.
    await tx.query(sql`
      update zenith_bus.tasks set announced_to = null
      where instance_id = ${instanceId} and tenant_id = ${tenantId} and as_of <= ${occurredAt}`);
  }
  await applyRun(tx, events.slice(from), zone);
}

async function applyRun(tx: Queryable, events: DispatchedEvent[], zone: string): Promise<void> {
  const updates = events.map((event) => ({ event, tasks: tasksIn(event, zone) }));
  const wanted = [
    ...indexBy(
      updates.flatMap(({ tasks }) => tasks),
      taskKey,
    ).values(),
  ];
  if (wanted.length === 0) return;
  const copies = await readCopies(tx, wanted);
  const changed = new Map<string, TaskCopy>();

  for (const { event, tasks } of updates) {
    const ownKey = 'task' in event.event ? taskKey({ ...event, taskId: event.event.task.id }) : '';
    event.taskBefore = copies.get(ownKey);
    for (const task of tasks) {
      const key = taskKey(task);
      const known = copies.get(key);
      if (known && !isNewer(task, known)) continue;
      const copy = merge(known, task);
      if (known && !hasEnded(known) && hasEnded(copy)) event.endedTasks.push(copy);
      copies.set(key, copy);
      changed.set(key, copy);
    }
    const own = copies.get(ownKey);
    event.taskNow = own;
    const assigneeId = HANDOVERS.includes(event.type) ? pendingAssignee(event) : undefined;
    if (own && assigneeId && own.announcedTo !== assigneeId) {
      own.announcedTo = assigneeId;
      changed.set(ownKey, own);
      event.announcesTask = true;
    }
  }
  if (changed.size > 0) await writeCopies(tx, [...changed.values()]);
}

/** Those listed in the event's instance, then the event's own. */
function tasksIn({ event, tenantId, instanceId, occurredAt, seq }: DispatchedEvent, zone: string): TaskCopy[] {
  const copyOf = (task: CheckedTask, comment?: string | null): TaskCopy => ({
    tenantId,
    instanceId,
    taskId: task.id,
    asOf: occurredAt,
    asOfSeq: seq,
    nodeName: task.nodeName,
    nodeType: task.nodeType ?? null,
    status: task.status,
    assigneeId: task.assigneeId ?? null,
    assigneeName: task.assigneeName ?? null,
    comment: task.comment ?? (hasEnded(task) ? comment : null) ?? null,
    actionAt: (task.actionAt && parseTime(task.actionAt, zone)) || null,
    announcedTo: null,
  });
  const listed = (event.instance?.tasks ?? []).map((task) => copyOf(task));
  return 'task' in event ? [...listed, copyOf(event.task, event.comment)] : listed;
}

/** A later mention of a task often says less than the event that ended it. What was known is kept. */
function merge(known: TaskCopy | undefined, task: TaskCopy): TaskCopy {
  const sameState = known?.status === task.status ? known : undefined;
  const sameAssignee = task.assigneeId === null || known?.assigneeId === task.assigneeId ? known : undefined;
  return {
    ...task,
    nodeType: task.nodeType ?? known?.nodeType ?? null,
    assigneeId: task.assigneeId ?? known?.assigneeId ?? null,
    assigneeName: task.assigneeName ?? sameAssignee?.assigneeName ?? null,
    comment: task.comment ?? sameState?.comment ?? null,
    actionAt: task.actionAt ?? sameState?.actionAt ?? (hasEnded(task) ? task.asOf : null),
    announcedTo: hasEnded(task) ? null : (sameAssignee?.announcedTo ?? null),
  };
}

async function readCopies(tx: Queryable, tasks: TaskCopy[]): Promise<Map<string, TaskCopy>> {
  const keys = tasks.map(({ tenantId, instanceId, taskId }) => ({ tenantId, instanceId, taskId }));
  const rows = await tx.query<TaskCopy>(sql`
    select copy.* from json_to_recordset(${toJson(keys)}) as wanted ("tenantId" text, "instanceId" text, "taskId" text),
    lateral (
      select * from zenith_bus.tasks
      where instance_id = "instanceId" and tenant_id = "tenantId" and task_id = "taskId" limit 1
    ) copy`);
  return indexBy(rows, taskKey);
}

const STATE_TYPES = {
  asOf: 'timestamptz',
  asOfSeq: 'bigint',
  nodeName: 'text',
  nodeType: 'text',
  status: 'text',
  assigneeId: 'text',
  assigneeName: 'text',
  comment: 'text',
  actionAt: 'timestamptz',
  announcedTo: 'text',
};

async function writeCopies(tx: Queryable, copies: TaskCopy[]): Promise<void> {
  const rows = valuesOfEach(copies, { tenantId: 'text', instanceId: 'text', taskId: 'text', ...STATE_TYPES });
  await tx.query(sql`
    insert into zenith_bus.tasks as known ${rows}
    on conflict (instance_id, tenant_id, task_id) do update set ${replacing(Object.keys(STATE_TYPES))}
    where (excluded.as_of, excluded.as_of_seq) >= (known.as_of, known.as_of_seq)`);
}
