// A small event can make the bus load a large instance, so batches are cut by what they would load.

import type { Queryable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';
import type { InstanceKey, OpenedEvent } from './dispatched.ts';
import { instanceKey } from './dispatched.ts';

export interface CopyBytes {
  instance: number;
  tasks: number;
}

const TASK_BYTES = sql`
  coalesce(sum(200 + octet_length(node_name) + coalesce(octet_length(node_type), 0)
    + coalesce(octet_length(assignee_name), 0) + coalesce(octet_length(comment), 0)), 0)`;

/** For each event, the size of the copies that applying it would read. No copy is read for this. */
export function measureCopies(db: Queryable, events: OpenedEvent[]): Promise<CopyBytes[]> {
  const wanted = events.map(({ tenantId, instanceId, type, event }) => [
    tenantId,
    instanceId,
    type === 'instance.returned',
    [...(event.instance?.tasks ?? []), ...('task' in event ? [event.task] : [])].map((task) => task.id),
  ]);
  const isOwn = sql`instance_id = event ->> 1 and tenant_id = event ->> 0`;
  return db.query(sql`
    select coalesce((
        select octet_length(data) + octet_length(settings) + coalesce(octet_length(listeners), 0)
        from zenith_bus.instances where ${isOwn}), 0) as instance,
      (select ${TASK_BYTES} from jsonb_array_elements_text(event -> 3) id,
        lateral (select * from zenith_bus.tasks where ${isOwn} and task_id = id limit 1) task)
      + (select ${TASK_BYTES} from zenith_bus.tasks where (event -> 2)::boolean and ${isOwn} and announced_to is not null)
        as tasks
    from jsonb_array_elements(${toJson(wanted)}) with ordinality as wanted (event, position) order by position`);
}

/** The same as one weight for each event. Events of one instance share its copy, though each still works on it. */
export function weighCopies(events: InstanceKey[], sizes: CopyBytes[]): number[] {
  const seen = new Set<string>();
  return events.map((event, index) => {
    const [key, { instance, tasks }] = [instanceKey(event), sizes[index] as CopyBytes];
    const isShared = seen.has(key);
    seen.add(key);
    return tasks + (isShared ? instance / 8 : instance);
  });
}

/** The size of all an instance's tasks. */
export async function measureTasks(db: Queryable, { tenantId, instanceId }: InstanceKey): Promise<number> {
  const total = sql`select ${TASK_BYTES} as bytes from zenith_bus.tasks where instance_id = ${instanceId} and tenant_id = ${tenantId}`;
  return (await one<{ bytes: number }>(db, total)).bytes;
}
