// What happened to an instance's user tasks: who had each and when, and the visits of their nodes.

import { groupBy, sumOf, unique } from '../../base/collections.ts';
import type { RecordedTask } from './record.ts';
import { type ActivityRow, type LinkRow, parseDate } from './rest.ts';

/** Rows of the link log that are this close together are one action's, such as the two halves of a handover. */
const SAME_ACTION_MS = 10;

export interface Holders {
  assignee: string | null;
  users: string[];
  groups: string[];
}

export interface Handover extends Holders {
  key: string;
  at: number;
  type: 'task.created' | 'task.assigned' | 'task.transferred';
}

/** The first is the task's creation. The engine logs its first holders before it notes that time. */
export function listHandovers({ id, startTime, links }: RecordedTask): Handover[] {
  const created = { key: `created ${id}`, at: parseDate(startTime), assignee: null, users: [], groups: [] };
  const handovers: Handover[] = [{ ...created, type: 'task.created' }];
  let holders: Holders = created;
  const own = links.filter(({ type }) => type === 'assignee' || type === 'candidate');
  const moments = [...groupBy(own, ({ time }) => parseDate(time))];
  for (const [index, [at, rows]] of moments.entries()) {
    holders = applyLinks(holders, rows);
    const [nextAt = Infinity] = moments[index + 1] ?? [];
    const last = handovers.at(-1) as Handover;
    const isHalfDone = nextAt - at <= SAME_ACTION_MS && !(holders.assignee && holders.assignee !== last.assignee);
    if (at <= created.at) handovers[0] = { ...holders, key: created.key, at: created.at, type: 'task.created' };
    else if (!isHalfDone && (!holders.assignee || holders.assignee !== last.assignee)) {
      const type = holders.assignee && last.assignee ? 'task.transferred' : 'task.assigned';
      handovers.push({ ...holders, key: `handover ${rows.at(-1)?.id}`, at, type });
    }
  }
  return handovers;
}

/** The rows of one millisecond have no order, so it is their balance that says who has come and who has gone. */
function applyLinks({ assignee, users, groups }: Holders, rows: LinkRow[]): Holders {
  function change(before: (string | null)[], type: string, field: 'userId' | 'groupId'): string[] {
    const rowsOf = groupBy(
      rows.filter((row) => row.type === type),
      (row) => row[field],
    );
    const balanceOf = (id: string): number =>
      sumOf(rowsOf.get(id) ?? [], ({ operationType }) => (operationType === 'add' ? 1 : -1));
    return unique([...before, ...rowsOf.keys()]).filter(
      (id): id is string => id !== null && balanceOf(id) >= (before.includes(id) ? 0 : 1),
    );
  }
  return {
    assignee: change([assignee], 'assignee', 'userId').at(-1) ?? null,
    users: change(users, 'candidate', 'userId'),
    groups: change(groups, 'candidate', 'groupId'),
  };
}

export interface Visit {
  id: string;
  nodeKey: string;
  nodeName: string | null;
  enteredAt: number;
  leftAt: number | undefined;
}

/** A multi-instance task is one visit. So are visits of a node that overlap, since leaving a node ends all its tasks. */
export function listVisits(activities: ActivityRow[]): Visit[] {
  const nodeKeyOf = ({ activityId }: ActivityRow): string => activityId.replace(/#multiInstanceBody$/, '');
  const ordered = activities.toSorted(
    (a, b) => parseDate(a.startTime) - parseDate(b.startTime) || b.activityId.length - a.activityId.length,
  );
  return [...groupBy(ordered, nodeKeyOf)].flatMap(([nodeKey, own]) => {
    const nodeName = own.find(({ activityType }) => activityType === 'userTask')?.activityName;
    const visits: Visit[] = [];
    for (const { id, parentActivityInstanceId, startTime, endTime } of nodeName === undefined ? [] : own) {
      const [enteredAt, leftAt, last] = [parseDate(startTime), endTime ? parseDate(endTime) : undefined, visits.at(-1)];
      if (last?.id === parentActivityInstanceId) continue;
      if (!last || (last.leftAt ?? Infinity) <= enteredAt)
        visits.push({ id, nodeKey, nodeName: nodeName ?? null, enteredAt, leftAt });
      else last.leftAt = leftAt && last.leftAt && Math.max(leftAt, last.leftAt);
    }
    return visits;
  });
}
