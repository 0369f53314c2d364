// What several subscribers read off an event.
import { oneLine } from '../base/one-line.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';

export function titleOf({ instance, instanceId }: DispatchedEvent): string {
  return oneLine(instance?.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function labelOf(event: DispatchedEvent): string {
  const serialNo = event.instance?.serialNo;
  return serialNo ? `${titleOf(event)} (${oneLine(serialNo, 64)})` : titleOf(event);
}

export function isCopyTask({ task }: DispatchedEvent): boolean {
  return task?.nodeType === 'ccNode';
}

/** The host's page for the event's approval, from ZENITH_APP_LINK. */
export function linkOf(template: string | undefined, { instanceId, task }: DispatchedEvent): string | undefined {
  return template
    ?.replaceAll('{instanceId}', encodeURIComponent(instanceId))
    .replaceAll('{taskId}', encodeURIComponent(task?.taskId ?? ''));
}
