// The subject of a message or card, and the title, link and form fields that are read from it.
import { formatHostId } from '../api/host-id.ts';
import { mapValues, unique } from '../base/collections.ts';
import { type Locale, oneLine, text } from '../base/text.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import { type InstanceCopy, parseInstance } from '../events/instances.ts';
import type { CheckedInstance } from '../events/schema.ts';
import type { Task, TaskCopy } from '../events/task-copy.ts';
import { isRecord } from '../json/raw.ts';
import { FormText } from './form-text.ts';

const MAX_FIELD_LENGTH = 500;
const MAX_FIELDS = 20;
const MORE_FIELDS = text('There are more fields in the approval', '更多字段请见审批详情');

type CardField = { name: string; value: string };

/** What a message is about: an event or, for a reminder, a task in its current state. */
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

export function formatTitle({ instance, instanceId }: Subject): string {
  return oneLine(instance?.title || `#${instanceId}`);
}

/** The title, then the serial number in brackets. */
export function formatTitleWithSerial(event: Subject): string {
  const serialNo = event.instance?.serialNo;
  return serialNo ? `${formatTitle(event)} (${oneLine(serialNo, 64)})` : formatTitle(event);
}

/** Returns one name more than a card shows, so that the caller can see that some were left out. */
function listCardFieldNames({ instance, settings }: DispatchedEvent): string[] {
  const formData = instance?.formData ?? {};
  return unique(settings.cardFields ?? [])
    .filter((name) => Object.hasOwn(formData, name))
    .slice(0, MAX_FIELDS + 1);
}

/** The form fields that the definition shows on cards. */
export function buildCardFields(event: DispatchedEvent, locale: Locale): CardField[] {
  const form = new FormText(event.settings.fieldLabels, locale);
  const names = listCardFieldNames(event);
  const fields = form.inOrder(names.slice(0, MAX_FIELDS)).map((name) => ({
    name: oneLine(form.label(name)),
    value: oneLine(form.value(event.instance?.formData?.[name], true), MAX_FIELD_LENGTH),
  }));
  return names.length > MAX_FIELDS ? [...fields, { name: '…', value: MORE_FIELDS[locale] }] : fields;
}

/** Whether the card omits or truncates any of the fields that its definition lists. */
export function isTruncated(fields: CardField[]): boolean {
  return fields.length > MAX_FIELDS || fields.some(({ value }) => [...value].length >= MAX_FIELD_LENGTH);
}

/** The parts of the instance that subscribers' writes read. A write that is put off stores only these in its job. */
export function summarizeInstance(event: DispatchedEvent): CheckedInstance | undefined {
  if (!event.instance) return undefined;
  const { status, initiatorId, initiatorName, serialNo, bizType, bizId } = event.instance;
  const formData = Object.fromEntries(
    listCardFieldNames(event).map((name) => [name, summarizeValue(event.instance?.formData?.[name])]),
  );
  return { title: formatTitle(event), status, initiatorId, initiatorName, serialNo, bizType, bizId, formData };
}

/** Numbers become text, because a job's payload would not keep all their digits. */
function summarizeValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.slice(0, MAX_FIELD_LENGTH).map(summarizeValue);
  if (isRecord(value)) return mapValues(value, summarizeValue);
  return typeof value === 'boolean' ? value : oneLine(new FormText(null, 'en').value(value), MAX_FIELD_LENGTH);
}

export function isCcTask({ task }: { task?: Task }): boolean {
  return task?.nodeType === 'ccNode';
}

/** Fills in ZENITH_APP_LINK, the address of the host's page for an approval. */
export function buildAppLink(
  template: string | undefined,
  { instanceId, task }: { instanceId: string; task?: Task },
): string | undefined {
  return template
    ?.replaceAll('{instanceId}', encodeURIComponent(instanceId))
    .replaceAll('{taskId}', encodeURIComponent(task?.taskId ?? ''));
}

/**
 * Builds a subject for a task when no event is at hand, as if the event that offered the task were published now, with
 * the current instance.
 */
export function buildTaskSubject(
  offer: Pick<Subject, 'eventId' | 'seq' | 'sameKeysBefore'>,
  task: TaskCopy,
  copy: InstanceCopy,
): Subject {
  const { tenantId, instanceId } = copy;
  const definitionId = copy.definitionId ?? '';
  const { taskId, nodeName, assigneeId, assigneeName } = task;
  const type = 'task.created';
  const event = {
    type,
    eventId: offer.eventId,
    instanceId,
    definitionId,
    task: { id: taskId, nodeKey: '', nodeName, status: 'pending', assigneeId, assigneeName },
  } as const;
  return {
    ...offer,
    tenantId,
    instanceId,
    definitionId,
    type,
    event,
    value: { ...event, instanceId: formatHostId(instanceId) },
    instance: parseInstance(copy.data),
    settings: JSON.parse(copy.settings),
    task,
    formHash: copy.formHash,
    comment: null,
  };
}
