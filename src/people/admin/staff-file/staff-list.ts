// Finds the staff in a spreadsheet. This file runs on its own thread, because a large spreadsheet takes seconds.

import { parentPort, workerData } from 'node:worker_threads';
import { unique } from '../../../base/collections.ts';
import { BusError, type Issue, invalidField, tooLarge } from '../../../base/errors.ts';
import { type Text, text } from '../../../base/text.ts';
import type { Field } from './heading-fields.ts';
import { findHeading, hasIdHeading, looksLikeStaff } from './headings.ts';
import { readSpreadsheet } from './spreadsheet.ts';
import type { Row } from './table.ts';
import { type Cell, cellText, type Table } from './table.ts';

const MAX_ROWS = 100_000;
const MAX_UNUSED_COLUMNS = 100;

const NAME_FIELDS: (Field | undefined)[] = ['name', 'firstName', 'lastName'];
/** These names are written family name first, with no space. */
const EAST_ASIAN = /^[\p{scx=Han}\p{scx=Hangul}\p{scx=Hiragana}\p{scx=Katakana}]+$/u;

const TOTALS = /^((grand |sub)?totals?|合\s*计|总\s*计|小\s*计)\s*[:：]?$/i;
const SUM = /^sum\s*[:：]?$/i;
const COUNT = /^共?\s*\d{1,6}(\s*\p{L}+)?$/u;
const PLACEHOLDER = /^(-+|—+|\/|无|n\/?a|null|none|#n\/a)$/i;
/** These are people's names, although `PLACEHOLDER` matches them. */
const REAL_NAMES = /^([Nn]a|NA|Null)$/;

const TOO_WIDE = text(
  'has more cells than the headings; quote a value that holds the delimiter',
  '该行的列数多于表头，含分隔符的内容须加引号',
);

export interface StaffRow {
  sheet: string | null;
  row: number;
  /** Only the cells that are filled in. */
  cells: Partial<Record<Field, string>>;
  /** Why the row's cells cannot be trusted. */
  problem?: Issue;
}

export interface StaffList {
  rows: StaffRow[];
  encoding: string | null;
  /** The heading that was taken for each field. */
  columns: Partial<Record<Field, string>>;
  unusedColumns: string[];
}

export type ThreadReply = StaffList | { refusal: [status: number, code: string, reason: Text] };

/**
 * Trims a cell and empties a placeholder. It also removes what exports add to stop Excel from dropping zeros: ="007",
 * '007, or a leading tab.
 */
function cleanCell(cell: Cell | undefined, field?: Field): string {
  const shown = cellText(cell)
    .replace(/[\u200b\u2060\ufeff\p{Bidi_Control}]/gu, '')
    .trim()
    .replace(/^="(.*)"$|^'(?=[\d+])/s, '$1')
    .trim();
  return PLACEHOLDER.test(shown) && !(NAME_FIELDS.includes(field) && REAL_NAMES.test(shown)) ? '' : shown;
}

/**
 * A totals row has a label and counts. A row with anything else is a person, as is one with an id and the name "Sum".
 */
function isTotalsRow(row: Cell[], cells: StaffRow['cells']): boolean {
  const { userId = '', name } = cells;
  if (TOTALS.test(userId)) return true;
  const label = SUM.test(userId) ? userId : cleanCell(Object.values(row).find((cell) => cleanCell(cell)));
  const isLabel = TOTALS.test(label) || (SUM.test(label) && !(userId && name === label));
  return isLabel && Object.values(cells).every((cell) => cell === label || COUNT.test(cell));
}

/** Replaces the parts of a name by the whole. */
function withOneName(
  { firstName, lastName, ...others }: StaffRow['cells'],
  join: (first: string, last: string) => string,
): StaffRow['cells'] {
  const first = firstName ?? others.name;
  const name = first && lastName ? join(first, lastName) : (first ?? lastName);
  return name ? { ...others, name } : others;
}

function joinName(first: string, last: string): string {
  return EAST_ASIAN.test(first + last) ? last + first : `${first} ${last}`;
}

/** A "Name" column beside a last name has either the first name or the whole. */
function completeName(name: string, last: string): string {
  const words = (written: string): string => ` ${written.toLowerCase().replace(/[\s,]+/g, ' ')} `;
  const isWhole = EAST_ASIAN.test(last) ? name.startsWith(last) : words(name).includes(words(last));
  return isWhole ? name : joinName(name, last);
}

/** Checks every heading, and the used columns of all rows below them, blank ones too. */
function checkIsText({ unsureValues = [] }: Table, headings: Row[], used: number[]): void {
  const [first, last] = [headings[0]?.index ?? 0, headings.at(-1)?.index ?? 0];
  const row =
    1 +
    unsureValues.findIndex(
      (values = [], index) =>
        index >= first &&
        (index > last ? used : [...values.keys()]).some((column) => typeof values[column] !== 'string'),
    );
  if (row === 0) return;
  const reason = text(
    `Row ${row} has a cell that is empty or not text, which cannot be read surely from .xls. Open the file in Excel, and save it as xlsx.`,
    `第 ${row} 行有空白或非文本的单元格，无法从 .xls 中可靠读取。请用 Excel 打开后另存为 xlsx。`,
  );
  throw invalidField('', reason, 'unreadable_file');
}

/** Adds a table's staff to the list. Returns false if the table has no headings. */
function addStaff(table: Table, list: StaffList): boolean {
  const heading = findHeading(table);
  if (!heading) return false;
  const { sheet, rows } = table;
  const { columns } = heading;
  checkIsText(
    table,
    heading.rows,
    columns.map(({ column }) => column),
  );
  const titles: StaffList['columns'] = Object.fromEntries(columns.map(({ field, title }) => [field, title]));
  Object.assign(
    list.columns,
    withOneName(titles, (first, last) => `${first} + ${last}`),
  );
  list.unusedColumns = unique([...list.unusedColumns, ...heading.unused]).slice(0, MAX_UNUSED_COLUMNS);
  const width = Math.max(...heading.rows.map(({ cells }) => cells.length));
  for (const { index, cells: row } of rows.slice(heading.end)) {
    const read: StaffRow['cells'] = {};
    let problem: Issue | undefined;
    for (const { field, column } of columns) {
      const [cell, shown] = [row[column], cleanCell(row[column], field)];
      if (typeof cell === 'object') problem ??= { path: field, text: cell };
      if (shown) read[field] = shown;
    }
    const cells = withOneName(read, read.firstName ? joinName : completeName);
    const isBlank = !problem && Object.keys(cells).length === 0;
    const isRepeatedHeading = heading.rows.some((headingRow) =>
      columns.every(({ column }) => row[column] === headingRow.cells[column]),
    );
    if (isBlank || isRepeatedHeading || isTotalsRow(row, cells)) continue;
    if (sheet === null && row.slice(width).some((cell) => cellText(cell).trim()))
      problem = { path: '', text: TOO_WIDE };
    list.rows.push({ sheet, row: index + 1, cells, problem });
  }
  return true;
}

async function readStaff(file: Buffer, namedEncoding: string | undefined): Promise<StaffList> {
  const { tables, encoding } = await readSpreadsheet(file, namedEncoding, hasIdHeading);
  const list: StaffList = { rows: [], encoding, columns: {}, unusedColumns: [] };
  const skipped: Table[] = [];
  for (const table of tables) if (!addStaff(table, list)) skipped.push(table);
  if (!list.columns.userId) {
    const reason = text(
      'No row of headings was found. It needs userId, and at least one of name, email, phone, chatId and locale.',
      '未找到表头。表头须包含“工号”或 userId，以及姓名、邮箱、手机号、chatId、语言中的至少一列。',
    );
    throw invalidField('', reason, 'unreadable_file');
  }
  const missed = skipped.find(looksLikeStaff);
  if (missed) {
    const reason = text(
      `The sheet "${missed.sheet}" seems to list people, but has no heading userId. Add that heading, or hide the sheet.`,
      `工作表“${missed.sheet}”像是人员名单，但没有“工号”表头。请补上表头，或隐藏该工作表。`,
    );
    throw invalidField('', reason, 'unreadable_file');
  }
  if (list.rows.length > MAX_ROWS)
    throw tooLarge(text('A file may list at most 100,000 people.', '一个文件最多 100,000 人。'));
  return list;
}

const reply: ThreadReply = await readStaff(Buffer.from(workerData.file), workerData.encoding).catch((error) => {
  if (error instanceof BusError) return { refusal: [error.status, error.code, error.text] };
  throw error;
});
parentPort?.postMessage(reply);
