// What several subscribers read off an event.
import { oneLine } from '../base/one-line.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { TASK_ENDINGS } from '../events/endings.ts';

export function titleOf({ instance, instanceId }: DispatchedEvent): string {
  return oneLine(instance?.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function labelOf(event: DispatchedEvent): string {
  const serialNo = event.instance?.serialNo;
  return serialNo ? `${titleOf(event)} (${oneLine(serialNo, 64)})` : titleOf(event);
}

export function isCopyTask({ taskNow }: DispatchedEvent): boolean {
  return taskNow?.nodeType === 'ccNode';
}

export type TaskEnding = 'approved' | 'rejected' | 'skipped' | 'transferred';

/** Who no longer has the event's task to do, and why. */
export function releasedAssignee({
  type,
  taskBefore,
  taskNow,
}: DispatchedEvent): { userId: string; ending: TaskEnding } | undefined {
  const ending = TASK_ENDINGS[type];
  if (ending) return taskNow?.assigneeId ? { userId: taskNow.assigneeId, ending } : undefined;
  const former = taskBefore?.announcedTo ?? taskBefore?.assigneeId;
  return former && former !== taskNow?.assigneeId ? { userId: former, ending: 'transferred' } : undefined;
}

/** The host's page for the event's approval, from ZENITH_APP_LINK. */
export function linkOf(template: string | undefined, { instanceId, taskNow }: DispatchedEvent): string | undefined {
  return template
    ?.replaceAll('{instanceId}', encodeURIComponent(instanceId))
    .replaceAll('{taskId}', encodeURIComponent(taskNow?.taskId ?? ''));
}
