// The bus's copy of tasks.

import { groupBy, indexBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { replacing, sql, toJson, valuesOfEach } from '../db/sql.ts';
import {
  type DispatchedEvent,
  type EventWithInstance,
  type InstanceKey,
  instanceKey,
  type OpenedEvent,
} from './dispatched.ts';
import { changeTasks } from './task-changes.ts';
import { IS_OPEN_TASK, mentionsIn, type TaskCopy } from './task-copy.ts';
import { resultOf } from './types.ts';

/** Applies events, in order, to the copies of the tasks that they carry. */
export async function applyToTasks(tx: Queryable, events: EventWithInstance[]): Promise<DispatchedEvent[]> {
  const mentions = events.map(mentionsIn);
  const stored = await readCopies(tx, mentions.flat());
  const open = await readOpen(tx, events.filter(resultOf));
  const byInstance = new Map(
    [...groupBy([...stored, ...open], instanceKey)].map(([key, copies]) => [
      key,
      indexBy(copies, (copy) => copy.taskId),
    ]),
  );

  const changed = new Map<string, TaskCopy>();
  const dispatched = events.map((event, index) => {
    const key = instanceKey(event);
    const known = byInstance.get(key) ?? new Map<string, TaskCopy>();
    byInstance.set(key, known);
    const { updated, task, holders, unoffered, changes } = changeTasks(known, event, mentions[index] ?? []);
    for (const [taskId, copy] of updated) {
      known.set(taskId, copy);
      changed.set(`${key}\0${taskId}`, copy);
    }
    return { task, holders, unoffered, changes, ...event };
  });
  if (changed.size > 0) await writeCopies(tx, [...changed.values()]);
  return dispatched;
}

/** Saves the tasks that an event's instance lists and the bus has never seen. Nobody is told of them. */
export async function saveListedTasks(tx: Queryable, event: OpenedEvent): Promise<void> {
  const listed = mentionsIn(event).filter((task) => !task.isOwn);
  const known = new Set((await readCopies(tx, listed)).map((copy) => copy.taskId));
  const fresh = listed.filter((task) => !known.has(task.taskId));
  if (fresh.length > 0) await writeCopies(tx, fresh);
}

export async function readCopies(tx: Queryable, tasks: (InstanceKey & { taskId: string })[]): Promise<TaskCopy[]> {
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

async function readOpen(tx: Queryable, instances: InstanceKey[]): Promise<TaskCopy[]> {
  if (instances.length === 0) return [];
  const keys = instances.map(({ tenantId, instanceId }) => ({ tenantId, instanceId }));
  return tx.query(sql`
    select copy.* from (select distinct * from json_to_recordset(${toJson(keys)}) as given ("tenantId" text, "instanceId" text)) wanted,
    lateral (
      select * from zenith_bus.tasks
      where instance_id = "instanceId" and tenant_id = "tenantId" and ${IS_OPEN_TASK}
      -- Keeps this one index look-up for each instance.
      offset 0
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
  timeSupplied: 'boolean',
  wasAssigned: 'boolean',
  candidates: 'text',
  publishedIds: 'text',
  offers: 'jsonb',
};

async function writeCopies(tx: Queryable, copies: TaskCopy[]): Promise<void> {
  const rows = valuesOfEach(copies, { tenantId: 'text', instanceId: 'text', taskId: 'text', ...STATE_TYPES });
  await tx.query(sql`
    insert into zenith_bus.tasks as known ${rows}
    on conflict (instance_id, tenant_id, task_id) do update set ${replacing(Object.keys(STATE_TYPES))}
    where (excluded.as_of, excluded.as_of_seq) >= (known.as_of, known.as_of_seq)`);
}
