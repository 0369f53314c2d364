// A history as the sections of a sheet. Each decision stands under the form that it was made on.
import { oneLine } from '../../base/one-line.ts';
import { type Locale, text } from '../../base/text.ts';
import type { Person } from '../../events/task-changes.ts';
import { ACTION_WORDS, roundName } from '../../history/actions.ts';
import { type Change, changesBetween, type History, type HistoryEntry } from '../../history/history.ts';
import { parseExact } from '../../json/parse.ts';
import { FormText, type Labels } from '../form-text.ts';
import { statusWord } from '../words.ts';
import { FormTables, type Table } from './form-tables.ts';
import { formatTime, SHEET_WORDS } from './words.ts';

const DECISIONS: HistoryEntry['action'][] = ['approved', 'rejected', 'returned', 'withdrawn', 'finished'];
/** The whole values are in the tables of the form. */
const CHANGE_LENGTH = 60;
const MAX_CHANGES = 10;

export interface Section {
  heading: string;
  tables: Table[];
}

export interface Wording {
  labels: Labels;
  locale: Locale;
  zone: string;
}

export function sectionsOf({ entries, formOf }: History, { labels, locale, zone }: Wording): Section[] {
  const form = new FormText(labels, locale);
  const tables = new FormTables(form, SHEET_WORDS.row[locale]);
  const header = (['row', 'step', 'assignee', 'outcome', 'time', 'comment'] as const).map(
    (word) => SHEET_WORDS[word][locale],
  );
  const hasRounds = entries.some(({ round }) => round > 1);
  const sections: Section[] = [];
  let [number, shown]: [number, HistoryEntry | undefined] = [0, undefined];

  for (const stretch of stretchesOf(entries)) {
    // Some hosts give the form only with the result.
    const decided = stretch.find((entry) => isDecision(entry) && entry.form) ?? (stretch.at(-1) as HistoryEntry);
    const add = (word: keyof typeof SHEET_WORDS, content: Table[]): void => {
      const heading = [hasRounds && roundName(decided.round)[locale], SHEET_WORDS[word][locale]]
        .filter(Boolean)
        .join(' · ');
      if (content.length > 0) sections.push({ heading, tables: content });
    };
    const fieldsOf = (fields: [string, string | null][]): Table[] =>
      tables.tablesOf(new Map(fields.map(([field, json]) => [field, parseExact(json ?? 'null')])));

    if (!shown?.form || (shown.form !== decided.form && shown.round !== decided.round))
      add('form', fieldsOf(formOf(decided)));
    else if (shown.form !== decided.form) {
      add(
        'changedFields',
        fieldsOf(changesBetween(formOf(shown), formOf(decided)).map(({ field, to }) => [field, to])),
      );
    }
    shown = decided;

    tables.countCells(stretch.length * header.length);
    const rows = stretch.map((entry, index) => [
      String(number + index + 1),
      entry.nodeName ?? '',
      whoOf(entry, locale),
      outcomeOf(entry, locale),
      formatTime(entry.at, zone, false),
      [entry.comment, ...changeLines(entry.changes, form)].filter(Boolean).join('\n'),
    ]);
    number += rows.length;
    add('history', [{ header, rows }]);
  }
  return sections;
}

function isDecision({ action }: HistoryEntry): boolean {
  return DECISIONS.includes(action);
}

/** Runs of entries whose decisions share a round and a form. */
function stretchesOf(entries: HistoryEntry[]): HistoryEntry[][] {
  const stretches: HistoryEntry[][] = [];
  let decided: HistoryEntry | undefined;
  for (const entry of entries) {
    const isNewRound = entry.round !== stretches.at(-1)?.[0]?.round;
    if (isNewRound || (decided?.form && entry.form !== decided.form && entry.action !== 'copied')) {
      stretches.push([]);
      decided = undefined;
    }
    stretches.at(-1)?.push(entry);
    if (isDecision(entry)) decided = entry;
  }
  return stretches;
}

function nameOf({ id, name }: Person): string {
  return name || `#${id}`;
}

function whoOf({ user, onBehalfOf }: HistoryEntry, locale: Locale): string {
  if (!user || !onBehalfOf) return user ? nameOf(user) : '';
  return text(`${nameOf(user)} (for ${nameOf(onBehalfOf)})`, `${nameOf(user)}（代 ${nameOf(onBehalfOf)}）`)[locale];
}

function outcomeOf({ action, result, to }: HistoryEntry, locale: Locale): string {
  if (action === 'copied') return SHEET_WORDS.copied[locale];
  const word = ACTION_WORDS[action][locale];
  if (result) return `${word} · ${statusWord(result, locale)}`;
  return to ? `${word} → ${nameOf(to)}` : word;
}

function changeLines(changes: Change[], form: FormText): string[] {
  const brief = (json: string | null): string =>
    oneLine(form.value(parseExact(json ?? 'null'), true), CHANGE_LENGTH) || '—';
  const lines = changes
    .slice(0, MAX_CHANGES)
    .map(({ field, from, to }) => `${oneLine(form.label(field), CHANGE_LENGTH)}: ${brief(from)} → ${brief(to)}`);
  return changes.length > MAX_CHANGES ? [...lines, `+${changes.length - MAX_CHANGES}`] : lines;
}
