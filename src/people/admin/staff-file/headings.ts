// Finds a table's headings, and the column that has each field.
import { colToLetter } from 'hucre/xlsx';
import { groupBy } from '../../../base/collections.ts';
import { invalidField } from '../../../base/errors.ts';
import { oneLine, text } from '../../../base/text.ts';
import {
  type Field,
  type FieldMatch,
  FOREIGN_REMARK,
  MAX_HEADING_LENGTH,
  matchField,
  OWN_REMARK,
  splitHeading,
} from './heading-fields.ts';
import { type Cell, cellText, type Row, type Table } from './table.ts';

const MAX_HEADING_SEARCH_ROWS = 100;
/** Matches text above the headings that is a title or a note, and not the label of a group of columns. */
const TITLE = /\d{4}|[:：]|名单|名册|通讯录|表$|\b(list|roster|directory)\b/i;
const EMAIL = /^[^\s@]+@[^\s@]+$/;

interface Column extends FieldMatch {
  column: number;
  title: string;
  /** The column has a remark or group label that may make it somebody else's. */
  isDoubtful: boolean;
}

export interface Heading {
  rows: Row[];
  /** How many of the table's rows come before the staff. */
  end: number;
  columns: Column[];
  /** The headings of the other columns. */
  unused: string[];
}

interface Label {
  label: string;
  /** The label is in a column to the left, and no merged cell says how far it reaches. */
  isGuess?: boolean;
}

export function hasIdHeading(cells: Cell[]): boolean {
  return cells.length > 1 && findIdColumn(cells) >= 0;
}

function findIdColumn(cells: Cell[]): number {
  return cells.findIndex((cell) => matchCell(cell)?.field === 'userId');
}

function matchCell(cell: Cell | undefined): FieldMatch | undefined {
  return cell ? matchField(cellText(cell)) : undefined;
}

function countFields(cells: Cell[]): number {
  return new Set(cells.flatMap((cell) => matchCell(cell)?.field ?? [])).size;
}

/**
 * Whether a table with no id heading still seems to list people. Only a cover or a page of notes may be skipped
 * silently.
 */
export function looksLikeStaff({ rows }: Table): boolean {
  const top = rows.slice(0, MAX_HEADING_SEARCH_ROWS).map(({ cells }) => Object.values(cells));
  // In a first column, "Name" is more likely the label of a form.
  const hasName = (cells: Cell[]): boolean =>
    cells.slice(1).some((cell) => matchCell(cell)?.field === 'name' && matchCell(cell)?.rank === 0);
  const withEmail = top.filter((cells) => cells.length > 1 && cells.some((cell) => EMAIL.test(cellText(cell))));
  return withEmail.length > 1 || top.some((cells) => countFields(cells) > 1 || hasName(cells));
}

export function findHeading(table: Table): Heading | undefined {
  for (const [position, row] of table.rows.slice(0, MAX_HEADING_SEARCH_ROWS).entries()) {
    if (!hasIdHeading(row.cells)) continue;
    const [above, below] = [table.rows[position - 1], table.rows[position + 1]];
    const headingRows = below && continuesHeading(row, below) ? [row, below] : [row];
    if (countFields(headingRows.flatMap(({ cells }) => cells)) < 2) continue;
    const rows = above && isGroupLabelRow(table, above, row) ? [above, ...headingRows] : headingRows;
    const byField = groupBy(listCandidates(table, rows), ({ field }) => field);
    if (!byField.has('userId')) continue;
    dropNeedlessNameParts(byField);
    const columns = [...byField].map(([field, candidates]) => chooseColumn(table, row, field, candidates));
    return { rows, end: position + headingRows.length, columns, unused: listUnused(headingRows, columns) };
  }
  return undefined;
}

/**
 * A name is joined from a first and a last name. Beside a last name alone, "Name" or 名字 may be the first name. Any other
 * part of a name is not used.
 */
function dropNeedlessNameParts(byField: Map<Field, Column[]>): void {
  if (byField.has('lastName') && byField.has('name') !== byField.has('firstName')) return;
  byField.delete('firstName');
  byField.delete('lastName');
}

function listUnused(rows: Row[], used: Column[]): string[] {
  const titles: string[] = [];
  for (const { cells } of rows) {
    cells.forEach((cell, column) => {
      titles[column] = oneLine(cellText(cell), MAX_HEADING_LENGTH) || (titles[column] ?? '');
    });
  }
  return titles.filter((title, index) => title && !used.some(({ column }) => column === index));
}

/** A row continues the heading if it names a field and has no person's id. */
function continuesHeading(row: Row, below: Row): boolean {
  const id = below.cells[findIdColumn(row.cells)];
  return countFields(below.cells) > 0 && (!id || matchCell(id)?.field === 'userId');
}

/**
 * Whether the row above the headings labels groups of columns. A single cell at the start of the row is a title, unless
 * it is merged and ends before the id column. A row with a colon, as in "Date:", is a title too.
 */
function isGroupLabelRow({ merges }: Table, above: Row, row: Row): boolean {
  if (above.index !== row.index - 1 || above.cells.some((cell) => /[:：]/.test(cellText(cell)))) return false;
  const [first, id] = [row.cells.findIndex((cell) => cell), findIdColumn(row.cells)];
  return (
    above.cells.some((cell, column) => cell && column > first) ||
    merges.some(({ endRow, endCol }) => endRow === above.index && endCol < id)
  );
}

/** For each column, the label in this row that covers it. */
function spreadLabels({ merges }: Table, { index, cells }: Row, width: number): (Label | undefined)[] {
  const inRow = merges.filter(({ startRow, endRow }) => startRow <= index && index <= endRow);
  const ends = new Map(inRow.map(({ startCol, endCol }) => [startCol, endCol]));
  let start = 0;
  return Array.from({ length: width }, (_, column) => {
    if (cellText(cells[column]).trim()) start = column;
    const label = cellText(cells[start]).trim();
    if (column <= (ends.get(start) ?? start)) return { label };
    return inRow.length > 0 || matchField(label) ? undefined : { label, isGuess: true };
  });
}

/** Lists the columns that name a field, except those that are clearly somebody else's. */
function listCandidates(table: Table, rows: Row[]): Column[] {
  const width = Math.max(...rows.map(({ cells }) => cells.length));
  const labels = rows.map((row) => spreadLabels(table, row, width));
  const candidates: Column[] = [];
  for (let column = 0; column < width; column++) {
    const last = rows.findLastIndex(({ cells }) => cellText(cells[column]).trim());
    const stack = labels.slice(0, last + 1).flatMap((rowLabels) => rowLabels[column] ?? []);
    const named = stack.findLast(({ label }) => matchField(label));
    const match = named && matchField(named.label);
    if (!match) continue;
    const parts = stack.filter(({ label }) => label && (matchField(label) || !TITLE.test(label)));
    const remarks = parts.flatMap(({ label, isGuess }) =>
      splitHeading(label)
        .filter((word) => !OWN_REMARK.test(word) && matchField(word)?.field !== match.field)
        .map((word) => ({ isForeign: FOREIGN_REMARK.test(word), isGuess })),
    );
    if (remarks.some(({ isForeign, isGuess }) => isForeign && !isGuess)) continue;
    const title = [...new Set(parts.map(({ label }) => label))].join(' / ');
    // A column that is probably somebody else's ranks below every other.
    const rank = remarks.some(({ isForeign }) => isForeign) ? Infinity : match.rank;
    candidates.push({ field: match.field, rank, column, title, isDoubtful: remarks.length > 0 });
  }
  return candidates;
}

/**
 * Takes the column with the best rank. A hidden or doubtful column loses to another of the same rank, and any other tie
 * is refused.
 */
function chooseColumn(table: Table, { index }: Row, field: Field, candidates: Column[]): Column {
  const bestRank = Math.min(...candidates.map(({ rank }) => rank));
  const plain = candidates.filter(({ isDoubtful }) => !isDoubtful);
  const visible = plain.filter(({ column }) => !table.columns[column]?.hidden);
  const [best, tie] = (visible.length > 0 ? visible : plain).filter(({ rank }) => rank === bestRank);
  if (best && !tie) return best;

  const names = candidates.slice(0, 10).map(({ title, column }) => `"${title}" (${colToLetter(column)})`);
  const [en, zh] = table.sheet === null ? ['', ''] : [` of "${table.sheet}"`, `“${table.sheet}”`];
  const problem =
    candidates.length > 1
      ? text(
          `Row ${index + 1}${en} has a heading for ${field} twice or more: ${names.join(', ')}. Keep one, and head it ${field}.`,
          `${zh}第 ${index + 1} 行有多列可能是 ${field}：${names.join('、')}。请只保留一列，并把表头改为 ${field}。`,
        )
      : text(
          `In row ${index + 1}${en}, ${names[0]} may not be the person's own ${field}. Head it only ${field}, or delete the column.`,
          `${zh}第 ${index + 1} 行的 ${names[0]} 不一定是本人的 ${field}。请把表头改为只有 ${field}，或删除该列。`,
        );
  throw invalidField('', problem, 'unreadable_file');
}
