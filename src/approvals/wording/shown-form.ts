// What of an approval's form its people are shown, on cards and in reworded notifications.

import { mapValues, unique } from '../../base/collections.ts';
import { type Locale, oneLine, text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { hashJsonValue } from '../../json/canonical.ts';
import { isRecord } from '../../json/raw.ts';
import { loadVersions, type Written } from '../instances.ts';
import type { ApprovalBrief, Subject } from '../news.ts';
import { labelsOf } from './form-labels.ts';
import { FormText } from './form-text.ts';

const MAX_FIELD_LENGTH = 500;
const MAX_FIELDS = 20;
const MORE_FIELDS = text('There are more fields in the approval', '更多字段请见审批详情');

export type CardField = { name: string; value: string };
type Shown = Pick<Subject, 'tenantId' | 'instanceId' | 'approval'>;

/** Loads these versions of approvals. The function gives one's instance, as the people of a node may see it. */
export async function loadInstances(
  db: Queryable,
  subjects: Shown[],
): Promise<(subject: Shown, nodeKey: string | undefined) => Written | undefined> {
  const versionOf = ({ tenantId, instanceId, approval }: Shown) => ({ tenantId, instanceId, ...approval });
  const parse = await loadVersions(db, subjects.map(versionOf));
  const parsed = new Map<object, Written | undefined>();
  return (subject, nodeKey) => {
    const { sources } = subject.approval;
    if (!parsed.has(sources)) parsed.set(sources, parse(versionOf(subject)));
    return hideFields(parsed.get(sources), subject.approval, nodeKey);
  };
}

export function hideFields(
  instance: Written | undefined,
  { hiddenFields }: ApprovalBrief,
  nodeKey?: string,
): Written | undefined {
  const hidden = new Set(hiddenFields?.find(([key]) => key === nodeKey)?.[1]);
  // A column of a table is hidden by its own key.
  const without = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(without);
    if (!isRecord(value)) return value;
    return mapValues(Object.fromEntries(Object.entries(value).filter(([key]) => !hidden.has(key))), without);
  };
  return instance && hidden.size > 0 ? { ...instance, formData: without(instance.formData) } : instance;
}

function formOf(instance: Written | undefined): Written {
  return isRecord(instance?.formData) ? instance.formData : {};
}

function textOf({ settings }: Pick<Subject, 'settings'>, instance: Written | undefined, locale: Locale): FormText {
  return new FormText(labelsOf(settings, instance?.formSnapshot), locale);
}

/** The form fields that the definition shows on cards. */
export function buildCardFields(subject: Subject, instance: Written | undefined, locale: Locale): CardField[] {
  const [formData, form] = [formOf(instance), textOf(subject, instance, locale)];
  const names = unique(subject.settings.cardFields ?? []).filter((name) => Object.hasOwn(formData, name));
  const fields = form.inOrder(names.slice(0, MAX_FIELDS)).map((name) => ({
    name: oneLine(form.label(name)),
    value: form.line(formData[name], name, MAX_FIELD_LENGTH),
  }));
  return names.length > MAX_FIELDS ? [...fields, { name: '…', value: MORE_FIELDS[locale] }] : fields;
}

/** Whether the card omits or truncates any of the fields that its definition lists. */
export function isTruncated(fields: CardField[]): boolean {
  return fields.length > MAX_FIELDS || fields.some(({ value }) => [...value].length >= MAX_FIELD_LENGTH);
}

export function findChangedFields(before: Written | undefined, after: Written | undefined): string[] {
  const [old, current] = [formOf(before), formOf(after)];
  const hashOf = (form: Written, name: string): string => hashJsonValue(Object.hasOwn(form, name) ? form[name] : null);
  return unique([...Object.keys(current), ...Object.keys(old)]).filter(
    (name) => hashOf(old, name) !== hashOf(current, name),
  );
}

export function labelChangedFields(
  subject: Subject,
  before: Written | undefined,
  after: Written | undefined,
): string[] {
  const form = textOf(subject, after, 'en');
  const labels = form.inOrder(findChangedFields(before, after)).map((name) => oneLine(form.label(name), 64));
  return labels.length > MAX_FIELDS ? [...labels.slice(0, MAX_FIELDS), '…'] : labels;
}
