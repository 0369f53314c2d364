// The bus's copy of tasks.

import { groupBy, indexBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, sql, toJson, valuesOfEach } from '../db/sql.ts';
import type { OpenedEvent } from './dispatched.ts';
import { type DispatchedEvent, type EventWithInstance, type InstanceKey, instanceKey } from './dispatched.ts';
import { changeTasks, type TaskCopy, tasksIn } from './task-changes.ts';

/** An instance's tasks in the order that things happened to them. */
export function readTasks(db: Queryable, { tenantId, instanceId }: InstanceKey): Promise<TaskCopy[]> {
  return db.query(sql`
    select * from zenith_bus.tasks where instance_id = ${instanceId} and tenant_id = ${tenantId}
    order by action_at nulls last, as_of_seq, task_id`);
}

/** Applies events, in order, to the copies of the tasks that they carry. */
export async function applyToTasks(
  tx: Queryable,
  events: EventWithInstance[],
  zone: string,
): Promise<DispatchedEvent[]> {
  const mentions = events.map((event) => tasksIn(event, zone));
  const stored = await readCopies(tx, mentions.flat());
  const announced = await readAnnounced(
    tx,
    events.filter((event) => event.type === 'instance.returned'),
  );
  const byInstance = new Map(
    [...groupBy([...stored, ...announced], instanceKey)].map(([key, copies]) => [
      key,
      indexBy(copies, (copy) => copy.taskId),
    ]),
  );

  const changed = new Map<string, TaskCopy>();
  const dispatched = events.map((event, index) => {
    const key = instanceKey(event);
    const known = byInstance.get(key) ?? new Map<string, TaskCopy>();
    byInstance.set(key, known);
    const { updated, task, holders, changes } = changeTasks(known, event, mentions[index] ?? []);
    for (const [taskId, copy] of updated) {
      known.set(taskId, copy);
      changed.set(`${key}\0${taskId}`, copy);
    }
    return { task, holders, changes, ...event };
  });
  if (changed.size > 0) await writeCopies(tx, [...changed.values()]);
  return dispatched;
}

/** Saves the tasks that an event's instance lists and the bus has never seen. Nobody is told of them. */
export async function saveListedTasks(tx: Queryable, event: OpenedEvent, zone: string): Promise<void> {
  const listed = tasksIn(event, zone).slice(0, event.event.instance?.tasks?.length ?? 0);
  const known = new Set((await readCopies(tx, listed)).map((copy) => copy.taskId));
  const fresh = indexBy(
    listed.filter((task) => !known.has(task.taskId)),
    (task) => task.taskId,
  );
  if (fresh.size > 0) await writeCopies(tx, [...fresh.values()]);
}

async function readCopies(tx: Queryable, tasks: TaskCopy[]): Promise<TaskCopy[]> {
  if (tasks.length === 0) return [];
  const keys = tasks.map(({ tenantId, instanceId, taskId }) => ({ tenantId, instanceId, taskId }));
  return tx.query(sql`
    select copy.* from (
      select distinct * from json_to_recordset(${toJson(keys)}) as given ("tenantId" text, "instanceId" text, "taskId" text)
    ) wanted,
    lateral (
      select * from zenith_bus.tasks
      where instance_id = "instanceId" and tenant_id = "tenantId" and task_id = "taskId" limit 1
    ) copy`);
}

async function readAnnounced(tx: Queryable, instances: InstanceKey[]): Promise<TaskCopy[]> {
  if (instances.length === 0) return [];
  const keys = instances.map(({ tenantId, instanceId }) => ({ tenantId, instanceId }));
  return tx.query(sql`
    select copy.* from (select distinct * from json_to_recordset(${toJson(keys)}) as given ("tenantId" text, "instanceId" text)) wanted,
    lateral (
      select * from zenith_bus.tasks
      where instance_id = "instanceId" and tenant_id = "tenantId" and announced_to is not null offset 0
    ) copy`);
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
