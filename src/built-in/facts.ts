// What several subscribers read off an event.
import { mapValues, unique } from '../base/collections.ts';
import { oneLine } from '../base/one-line.ts';
import { type Locale, text } from '../base/text.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import type { CheckedInstance } from '../events/schema.ts';
import type { Task } from '../events/task-copy.ts';
import { isRecord } from '../json/raw.ts';
import { FormText } from './form-text.ts';

const FIELD_LENGTH = 500;
const MAX_FIELDS = 20;
const MORE_FIELDS = text('There are more fields in the approval', '更多字段请见审批详情');

type CardField = { name: string; value: string };

/** What a message is about: an event, or for a reminder, a task as it is now. */
export type Subject = Pick<
  DispatchedEvent,
  | 'tenantId'
  | 'instanceId'
  | 'definitionId'
  | 'eventId'
  | 'seq'
  | 'sameKeysBefore'
  | 'type'
  | 'event'
  | 'value'
  | 'instance'
  | 'isBrief'
  | 'settings'
  | 'task'
  | 'formHash'
  | 'comment'
>;

export function titleOf({ instance, instanceId }: Subject): string {
  return oneLine(instance?.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function labelOf(event: Subject): string {
  const serialNo = event.instance?.serialNo;
  return serialNo ? `${titleOf(event)} (${oneLine(serialNo, 64)})` : titleOf(event);
}

/** With one more than a card shows, which tells that there are more. */
function shownNames({ instance, settings }: DispatchedEvent): string[] {
  const formData = instance?.formData ?? {};
  return unique(settings.cardFields ?? [])
    .filter((name) => Object.hasOwn(formData, name))
    .slice(0, MAX_FIELDS + 1);
}

/** The form fields that the definition shows on cards. */
export function cardFieldsOf(event: DispatchedEvent, locale: Locale): CardField[] {
  const form = new FormText(event.settings.fieldLabels, locale);
  const names = shownNames(event);
  const fields = form.inOrder(names.slice(0, MAX_FIELDS)).map((name) => ({
    name: oneLine(form.label(name)),
    value: oneLine(form.value(event.instance?.formData?.[name], true), FIELD_LENGTH),
  }));
  return names.length > MAX_FIELDS ? [...fields, { name: '…', value: MORE_FIELDS[locale] }] : fields;
}

/** Whether a card's fields leave out some of what the definition would have it show. */
export function isCutShort(fields: CardField[]): boolean {
  return fields.length > MAX_FIELDS || fields.some(({ value }) => [...value].length >= FIELD_LENGTH);
}

/** All that subscribers' writes read of the instance, for one that is kept to be made later. */
export function briefInstanceOf(event: DispatchedEvent): CheckedInstance | undefined {
  if (!event.instance) return undefined;
  const { status, initiatorId, initiatorName, serialNo, bizType, bizId } = event.instance;
  const formData = Object.fromEntries(
    shownNames(event).map((name) => [name, briefValue(event.instance?.formData?.[name])]),
  );
  return { title: titleOf(event), status, initiatorId, initiatorName, serialNo, bizType, bizId, formData };
}

/** Numbers become text, since a job's payload would not keep their digits. */
function briefValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.slice(0, FIELD_LENGTH).map(briefValue);
  if (isRecord(value)) return mapValues(value, briefValue);
  return typeof value === 'boolean' ? value : oneLine(new FormText(null, 'en').value(value), FIELD_LENGTH);
}

export function isCopyTask({ task }: { task?: Task }): boolean {
  return task?.nodeType === 'ccNode';
}

/** The host's page for the event's approval, from ZENITH_APP_LINK. */
export function linkOf(
  template: string | undefined,
  { instanceId, task }: { instanceId: string; task?: Task },
): string | undefined {
  return template
    ?.replaceAll('{instanceId}', encodeURIComponent(instanceId))
    .replaceAll('{taskId}', encodeURIComponent(task?.taskId ?? ''));
}
