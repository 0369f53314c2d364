// What an approval sheet says. How it looks is in render.ts.
import { DateTime } from 'luxon';
import { unique } from '../../base/collections.ts';
import { type Locale, text } from '../../base/text.ts';
import type { CheckedInstance } from '../../events/schema.ts';
import type { TaskCopy } from '../../events/task-changes.ts';
import { isRecord, toText } from '../../json/raw.ts';
import { statusWord } from '../words.ts';
import { MAX_CELLS } from './limits.ts';

/** A wider table would have columns too narrow to read, so its rows are listed field by field. */
const MAX_COLUMNS = 9;
const MAX_PARENT_LENGTH = 40;

export interface Table {
  caption?: string;
  /** Without a header, the table is labels and values in turn. */
  header?: string[];
  rows: string[][];
}

export interface Sheet {
  locale: Locale;
  heading: string;
  title: string;
  number: string;
  result: { approved: boolean; word: string };
  summary: Table;
  sections: { heading: string; tables: Table[] }[];
  verifyUrl: string;
  verifyHint: string;
}

export const SHEET_WORDS = {
  sheet: text('Approval sheet', '审批单'),
  title: text('Title', '标题'),
  number: text('Number', '单号'),
  initiator: text('Initiator', '发起人'),
  result: text('Result', '审批结果'),
  decidedAt: text('Decided', '完成时间'),
  archivedAt: text('Archived', '归档时间'),
  form: text('Form', '表单内容'),
  history: text('Approval history', '审批记录'),
  step: text('Step', '节点'),
  assignee: text('Assignee', '处理人'),
  outcome: text('Outcome', '结果'),
  time: text('Time', '时间'),
  comment: text('Comment', '意见'),
  copied: text('Copied', '抄送'),
  row: text('#', '序号'),
  yes: text('Yes', '是'),
  no: text('No', '否'),
  scan: text('Scan to verify', '扫码验真'),
};

export interface SheetFacts {
  instanceId: string;
  instance: CheckedInstance;
  result: string;
  decidedAt: Date;
  archivedAt: Date;
  tasks: TaskCopy[];
  verifyUrl: string;
  locale: Locale;
  zone: string;
}

export function formatTime(time: Date, zone: string, withOffset = true): string {
  return DateTime.fromJSDate(time, { zone })
    .setLocale('en')
    .toFormat(`yyyy-MM-dd HH:mm${withOffset ? ":ss 'UTC'Z" : ''}`);
}

export class TooManyCells extends Error {}

export function composeSheet(facts: SheetFacts): Sheet {
  const { instance, locale, zone } = facts;
  const say = (word: keyof typeof SHEET_WORDS): string => SHEET_WORDS[word][locale];
  const number = instance.serialNo || `#${facts.instanceId}`;
  const word = statusWord(facts.result, locale);

  const history = facts.tasks.map((task, index) => [
    String(index + 1),
    task.nodeName,
    task.assigneeName ?? (task.assigneeId === null ? '' : `#${task.assigneeId}`),
    task.nodeType === 'ccNode' ? say('copied') : statusWord(task.status, locale),
    task.actionAt ? formatTime(task.actionAt, zone, false) : '',
    task.comment ?? '',
  ]);
  const header = (['row', 'step', 'assignee', 'outcome', 'time', 'comment'] as const).map(say);
  let cells = 0;
  function countCells(more: number): void {
    cells += more;
    if (cells > MAX_CELLS) throw new TooManyCells();
  }
  countCells(history.length * header.length);
  const sections = [
    { heading: say('form'), tables: formTables(instance.formData ?? {}, locale, countCells) },
    { heading: say('history'), tables: history.length > 0 ? [{ header, rows: history }] : [] },
  ];

  return {
    locale,
    heading: instance.definitionName || say('sheet'),
    title: instance.title,
    number,
    result: { approved: facts.result === 'approved', word },
    summary: {
      rows: [
        [say('title'), instance.title],
        [say('number'), number, say('initiator'), instance.initiatorName ?? `#${instance.initiatorId}`],
        [say('result'), word, say('decidedAt'), formatTime(facts.decidedAt, zone)],
        [say('archivedAt'), formatTime(facts.archivedAt, zone)],
      ],
    },
    sections: sections.filter(({ tables }) => tables.length > 0),
    verifyUrl: facts.verifyUrl,
    verifyHint: say('scan'),
  };
}

/** Fields in the form's order: runs of plain ones as labels and values, and each list of records as a table. */
function formTables(formData: Record<string, unknown>, locale: Locale, countCells: (cells: number) => void): Table[] {
  const tables: Table[] = [];
  const addField = (label: string, value: unknown): void => {
    const records = Array.isArray(value) && value.length > 0 && value.every(isRecord) ? value : undefined;
    const columns = unique(records?.flatMap(Object.keys) ?? []);
    if (records && columns.length <= MAX_COLUMNS) {
      countCells(records.length * (columns.length + 1));
      const cell = (record: Record<string, unknown>, column: string): string =>
        Object.hasOwn(record, column) ? cellText(record[column], locale) : '';
      const rows = records.map((record, index) => [
        String(index + 1),
        ...columns.map((column) => cell(record, column)),
      ]);
      tables.push({ caption: label, header: [SHEET_WORDS.row[locale], ...columns], rows });
    } else if (records) {
      for (const [index, record] of records.entries()) addField(within(label, String(index + 1)), record);
    } else if (isRecord(value) && Object.keys(value).length > 0) {
      for (const [name, inner] of Object.entries(value)) addField(within(label, name), inner);
    } else {
      countCells(2);
      if (tables.length === 0 || tables.at(-1)?.header) tables.push({ rows: [] });
      tables.at(-1)?.rows.push([label, cellText(value, locale)]);
    }
  };
  for (const [name, value] of Object.entries(formData)) addField(name, value);
  return tables;
}

/** The parent's name is repeated in each of its rows, so it is kept short. */
function within(parent: string, name: string): string {
  const short = parent.length > MAX_PARENT_LENGTH ? `…${parent.slice(-MAX_PARENT_LENGTH).toWellFormed()}` : parent;
  return `${short} / ${name}`;
}

function cellText(value: unknown, locale: Locale): string {
  if (typeof value === 'boolean') return SHEET_WORDS[value ? 'yes' : 'no'][locale];
  if (Array.isArray(value)) {
    return value
      .map((item) => cellText(item, locale))
      .join(value.some(isRecord) ? '\n' : locale === 'en' ? ', ' : '、');
  }
  if (!isRecord(value)) return toText(value);
  return Object.entries(value)
    .map(([name, inner]) => `${name}: ${cellText(inner, locale)}`)
    .join('\n');
}
