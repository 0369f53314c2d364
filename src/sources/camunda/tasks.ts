// What happened to an instance's user tasks: who had each and when, and the visits of their nodes.

import { groupBy } from '../../base/collections.ts';
import type { RecordedTask } from './record.ts';
import { type ActivityRow, parseDate } from './rest.ts';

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
  for (const [index, { id: linkId, time, type, operationType, userId, groupId }] of own.entries()) {
    const change = (ids: string[], changed: string | null): string[] =>
      changed === null
        ? ids
        : [...ids.filter((each) => each !== changed), ...(operationType === 'add' ? [changed] : [])];
    holders =
      type === 'assignee'
        ? {
            ...holders,
            assignee: operationType === 'add' ? userId : holders.assignee === userId ? null : holders.assignee,
          }
        : { ...holders, users: change(holders.users, userId), groups: change(holders.groups, groupId) };
    const [at, next, last] = [parseDate(time), own[index + 1], handovers.at(-1) as Handover];
    if (at <= created.at) handovers[0] = { ...holders, key: created.key, at: created.at, type: 'task.created' };
    else if (
      next &&
      parseDate(next.time) - at <= SAME_ACTION_MS &&
      (type === 'candidate' || operationType === 'delete')
    )
      continue;
    else if (!holders.assignee || holders.assignee !== last.assignee) {
      const isTransfer = holders.assignee && last.assignee;
      handovers.push({
        ...holders,
        key: `handover ${linkId}`,
        at,
        type: isTransfer ? 'task.transferred' : 'task.assigned',
      });
    }
  }
  return handovers;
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
