// History entries as the API and the export show them.
import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { shownHostId, shownJson, shownTime } from '../api/fields.ts';
import { HISTORY_ACTIONS } from './actions.ts';
import type { History } from './read-history.ts';

const name = z.string().nullable();

export const entryView = z.object({
  round: z.int(),
  at: shownTime,
  action: z.enum(HISTORY_ACTIONS),
  /** `approved` or `rejected` when the action is `finished`, and otherwise null. */
  result: z.string().nullable(),
  taskId: shownHostId.nullable(),
  nodeName: name,
  userId: shownHostId.nullable(),
  userName: name,
  /** The person who received a transfer, or was added, removed or urged. */
  toUserId: shownHostId.nullable(),
  toUserName: name,
  /** The task's holder, if `userId` acted for them. */
  forUserId: shownHostId.nullable(),
  forUserName: name,
  /** No person did this. `setOffByUserId` did something else, which led to it. */
  automatic: z.boolean(),
  setOffByUserId: shownHostId.nullable(),
  setOffByUserName: name,
  comment: z.string().nullable(),
  changes: z.array(z.object({ field: z.string(), from: shownJson.nullable(), to: shownJson.nullable() })),
  /** For a change of the form that was only noticed later: the times between which it happened. */
  between: z.object({ from: shownTime, to: shownTime }).nullable(),
  /** The form changed unseen around this entry, so which version its user saw is not known. */
  formInDoubt: z.boolean(),
  /** Null if the entry comes only from a list of tasks, or from a reading. */
  eventId: z.string().nullable(),
});
nameSchemas({ HistoryEntry: entryView });

export function showEntries({ entries }: History): z.input<typeof entryView>[] {
  return entries.flatMap(({ action, round, at, changes, user, to, onBehalfOf, setOffBy, between, ...entry }) =>
    action === 'copied' || action === 'stopped'
      ? []
      : {
          round,
          at,
          action,
          changes,
          result: entry.result ?? null,
          taskId: entry.taskId ?? null,
          nodeName: entry.nodeName ?? null,
          userId: user?.id || null,
          userName: user?.name ?? null,
          toUserId: to?.id || null,
          toUserName: to?.name ?? null,
          forUserId: onBehalfOf?.id || null,
          forUserName: onBehalfOf?.name ?? null,
          automatic: entry.automatic ?? false,
          setOffByUserId: setOffBy?.id ?? null,
          setOffByUserName: setOffBy?.name ?? null,
          between: between ? { from: between[0], to: between[1] } : null,
          formInDoubt: entry.isFormInDoubt ?? false,
          comment: entry.comment ?? null,
          eventId: entry.eventId ?? null,
        },
  );
}
