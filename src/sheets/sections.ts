// Builds a sheet's sections from a history. Each decision is printed under the form data on which it was made.

import { ACTION_WORDS, describeAutomatic, describeBetween, formatRound } from '../approvals/actions.ts';
import { type Change, diffForms, type History, type HistoryEntry } from '../approvals/read-history.ts';
import { SYSTEM_USER } from '../approvals/task.ts';
import { FormText, type Labels } from '../approvals/wording/form-text.ts';
import { formatTime, SHEET_LABELS, statusLabel } from '../approvals/wording/labels.ts';
import { type Locale, oneLine, type Text, text } from '../base/text.ts';
import type { Person } from '../events/facts.ts';
import { parseExact } from '../json/parse.ts';
import { FormTables, type Table } from './form-tables.ts';

const DECISIONS: HistoryEntry['action'][] = ['approved', 'rejected', 'returned', 'withdrawn', 'finished'];
/** A change is shown in brief, because the form's tables have the whole values. */
const MAX_CHANGE_LENGTH = 60;
const MAX_CHANGES = 10;

export interface Section {
  heading: string;
  tables: Table[];
}

export interface SheetTextOptions {
  labels: Labels;
  locale: Locale;
  zone: string;
}

export function buildSheetSections(
  { entries: all, getForm }: Pick<History, 'entries' | 'getForm'>,
  { labels, locale, zone }: SheetTextOptions,
): Section[] {
  const entries = all.filter(({ action }) => action !== 'stopped');
  const form = new FormText(labels, locale);
  const tables = new FormTables(form, SHEET_LABELS.row[locale]);
  const header = (['row', 'step', 'assignee', 'outcome', 'time', 'comment'] as const).map(
    (label) => SHEET_LABELS[label][locale],
  );
  const hasRounds = entries.some(({ round }) => round > 1);
  const sections: Section[] = [];
  let [rowCount, shown]: [number, HistoryEntry | undefined] = [0, undefined];

  for (const group of groupEntries(entries)) {
    // Some hosts send the form only with the result.
    const decided = group.find((entry) => isDecision(entry) && entry.form) ?? (group.at(-1) as HistoryEntry);
    const doubt = group.some(isInDoubt) && SHEET_LABELS.formInDoubt[locale];
    const addSection = (label: keyof typeof SHEET_LABELS, content: Table[]): void => {
      const heading = [
        hasRounds && formatRound(decided.round)[locale],
        SHEET_LABELS[label][locale],
        label === 'history' && doubt,
      ]
        .filter(Boolean)
        .join(' · ');
      if (content.length > 0) sections.push({ heading, tables: content });
    };
    const buildFieldTables = (fields: [string, string | null][]): Table[] =>
      tables.buildTables(new Map(fields.map(([field, json]) => [field, parseExact(json ?? 'null')])));

    if (!shown?.form || (shown.form !== decided.form && shown.round !== decided.round))
      addSection('form', buildFieldTables(getForm(decided.form)));
    else if (shown.form !== decided.form) {
      addSection(
        'changedFields',
        buildFieldTables(diffForms(getForm(shown.form), getForm(decided.form)).map(({ field, to }) => [field, to])),
      );
    }
    shown = decided;

    tables.countCells(group.length * header.length);
    const rows = group.map((entry, index) => [
      String(rowCount + index + 1),
      entry.nodeName ?? '',
      formatActor(entry, locale),
      formatAction(entry, locale),
      formatTime(entry.at, zone, false),
      [
        entry.comment,
        entry.between && formatBetween(entry.between, zone)[locale],
        ...formatChanges(entry.changes, form),
      ]
        .filter(Boolean)
        .join('\n'),
    ]);
    rowCount += rows.length;
    addSection('history', [{ header, rows }]);
  }
  return sections;
}

function isInDoubt(entry: HistoryEntry): boolean {
  return isDecision(entry) && Boolean(entry.isFormInDoubt);
}

function formatBetween([from, to]: [Date, Date], zone: string): Text {
  return describeBetween(formatTime(from, zone), formatTime(to, zone));
}

function isDecision({ action }: HistoryEntry): boolean {
  return DECISIONS.includes(action);
}

/** Splits the entries into consecutive groups whose decisions share a round and a form. */
function groupEntries(entries: HistoryEntry[]): HistoryEntry[][] {
  const groups: HistoryEntry[][] = [];
  let decided: HistoryEntry | undefined;
  for (const entry of entries) {
    const isNewRound = entry.round !== groups.at(-1)?.[0]?.round;
    const isOtherForm =
      decided?.form && (entry.form !== decided.form || (isDecision(entry) && isInDoubt(entry) !== isInDoubt(decided)));
    if (isNewRound || (isOtherForm && entry.action !== 'copied')) {
      groups.push([]);
      decided = undefined;
    }
    groups.at(-1)?.push(entry);
    if (isDecision(entry)) decided = entry;
  }
  return groups;
}

function formatPerson({ id, name }: Person): string {
  return name || `#${id}`;
}

function formatActor({ user, onBehalfOf, automatic, setOffBy }: HistoryEntry, locale: Locale): string {
  if (automatic)
    return describeAutomatic(setOffBy && setOffBy.id !== SYSTEM_USER ? formatPerson(setOffBy) : undefined)[locale];
  if (!user || !onBehalfOf) return user ? formatPerson(user) : '';
  return text(
    `${formatPerson(user)} (for ${formatPerson(onBehalfOf)})`,
    `${formatPerson(user)}（代 ${formatPerson(onBehalfOf)}）`,
  )[locale];
}

function formatAction({ action, result, to }: HistoryEntry, locale: Locale): string {
  if (action === 'copied' || action === 'stopped') return SHEET_LABELS.copied[locale];
  const label = ACTION_WORDS[action][locale];
  if (result) return `${label} · ${statusLabel(result, locale)}`;
  return to ? `${label} → ${formatPerson(to)}` : label;
}

function formatChanges(changes: Change[], form: FormText): string[] {
  const formatValue = (json: string | null, field: string): string =>
    form.line(parseExact(json ?? 'null'), field, MAX_CHANGE_LENGTH) || '—';
  const lines = changes
    .slice(0, MAX_CHANGES)
    .map(
      ({ field, from, to }) =>
        `${oneLine(form.label(field), MAX_CHANGE_LENGTH)}: ${formatValue(from, field)} → ${formatValue(to, field)}`,
    );
  return changes.length > MAX_CHANGES ? [...lines, `+${changes.length - MAX_CHANGES}`] : lines;
}
