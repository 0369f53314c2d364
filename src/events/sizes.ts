// A small event can make the bus load a large instance, so batches are cut by what they would load.

import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';
import { type InstanceKey, instanceKey, type OpenedEvent } from './dispatched.ts';
import { IS_OPEN_TASK, MAX_CANDIDATES } from './task-copy.ts';
import { resultOf } from './types.ts';

export interface CopyBytes {
  instance: number;
  tasks: number;
  /** How many users those tasks have as candidates, or have been offered to. */
  people: number;
}

/** About what is written to tell one person: a notification, a card and their pushes. */
export const PERSON_BYTES = 2_000;

/** For each event, the size of the copies that applying it would read. No copy is read for this. */
export function measureCopies(db: Queryable, events: OpenedEvent[]): Promise<CopyBytes[]> {
  const wanted = events.map(({ tenantId, instanceId, type, event }) => [
    tenantId,
    instanceId,
    resultOf({ type }) !== undefined,
    [...(event.instance?.tasks ?? []), ...('task' in event ? [event.task] : [])].map((task) => task.id),
  ]);
  // A task counts 200 bytes beside its texts. A candidate's id takes at least 2 bytes of `candidates`.
  const isOwn = sql`instance_id = event ->> 1 and tenant_id = event ->> 0`;
  return db.query(sql`
    select coalesce((
        select octet_length(data) + octet_length(settings) + coalesce(octet_length(listeners), 0)
        from zenith_bus.instances where ${isOwn}), 0) as instance, named.*
    from jsonb_array_elements(${toJson(wanted)}) with ordinality as wanted (event, position), lateral (
      select coalesce(sum(200 + octet_length(node_name) + coalesce(octet_length(node_type), 0)
          + coalesce(octet_length(assignee_name), 0) + 2 * coalesce(octet_length(candidates), 0)), 0) as tasks,
        coalesce(sum(greatest(jsonb_array_length(offers), least(coalesce(octet_length(candidates), 0) / 2, ${MAX_CANDIDATES}))), 0) as people
      from (
        select task.* from jsonb_array_elements_text(event -> 3) id,
          lateral (select * from zenith_bus.tasks where ${isOwn} and task_id = id limit 1) task
        union all
        select * from zenith_bus.tasks where (event -> 2)::boolean and ${isOwn} and ${IS_OPEN_TASK}
      ) copies
    ) named order by position`);
}

/** Turns those sizes into one weight for each event. Events of one instance share its copy, though each still works on it. */
export function weighCopies(events: InstanceKey[], sizes: CopyBytes[]): number[] {
  const seen = new Set<string>();
  return events.map((event, index) => {
    const [key, { instance, tasks }] = [instanceKey(event), sizes[index] as CopyBytes];
    const isShared = seen.has(key);
    seen.add(key);
    return tasks + (isShared ? instance / 8 : instance);
  });
}

/** About what telling the people of an event's tasks would write. */
export function weighPeople({ event }: OpenedEvent, { people }: CopyBytes): number {
  const named = 'task' in event ? (event.task.candidateIds?.length ?? 0) : 0;
  return PERSON_BYTES * (people + Math.min(named, MAX_CANDIDATES));
}
