// What several subscribers read off an event.
import { unique } from '../base/collections.ts';
import { oneLine } from '../base/one-line.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import type { CheckedInstance } from '../events/schema.ts';
import { toText } from '../json/raw.ts';

const FIELD_LENGTH = 500;
const MAX_FIELDS = 20;

export function titleOf({ instance, instanceId }: DispatchedEvent): string {
  return oneLine(instance?.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function labelOf(event: DispatchedEvent): string {
  const serialNo = event.instance?.serialNo;
  return serialNo ? `${titleOf(event)} (${oneLine(serialNo, 64)})` : titleOf(event);
}

/** The form fields that the definition shows on cards. */
export function cardFieldsOf({ instance, settings }: DispatchedEvent): { name: string; value: string }[] {
  const formData = instance?.formData ?? {};
  return unique(settings.cardFields ?? [])
    .filter((name) => Object.hasOwn(formData, name))
    .slice(0, MAX_FIELDS)
    .map((name) => ({ name, value: oneLine(toText(formData[name]), FIELD_LENGTH) }));
}

/** All that subscribers' writes read of the instance, for one that is kept to be made later. */
export function briefInstanceOf(event: DispatchedEvent): CheckedInstance | undefined {
  if (!event.instance) return undefined;
  const { status, initiatorId, initiatorName, serialNo, bizType, bizId } = event.instance;
  const formData = Object.fromEntries(cardFieldsOf(event).map(({ name, value }) => [name, value]));
  return { title: titleOf(event), status, initiatorId, initiatorName, serialNo, bizType, bizId, formData };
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
