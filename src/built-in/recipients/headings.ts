// Finds a table's headings, and the column that has each field.
import { colToLetter } from 'hucre/xlsx';
import { groupBy } from '../../base/collections.ts';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { type Field, type Meaning, meaningOf, NOT_OWN, OWN, wordsOf } from './heading-words.ts';
import { type Cell, type Row, type Table, textOf } from './table.ts';

const HEADING_ROWS = 100;
/** Text above the headings that is a title or a note, and labels no group of columns. */
const TITLE = /\d{4}|[:：]|名单|名册|通讯录|表$|\b(list|roster|directory)\b/i;
const EMAIL = /^[^\s@]+@[^\s@]+$/;

interface Column extends Meaning {
  column: number;
  title: string;
  /** It has a remark or a group's label that may make it somebody else's. */
  isDoubtful: boolean;
}

export interface Heading {
  rows: Row[];
  /** How many of the table's rows come before the staff. */
  end: number;
  columns: Column[];
}

interface Label {
  label: string;
  /** It stands to the left, and no merged cell says how far it reaches. */
  isGuess?: boolean;
}

export function hasIdHeading(cells: Cell[]): boolean {
  return cells.length > 1 && idColumnOf(cells) >= 0;
}

function idColumnOf(cells: Cell[]): number {
  return cells.findIndex((cell) => meaningOfCell(cell)?.field === 'userId');
}

function meaningOfCell(cell: Cell | undefined): Meaning | undefined {
  return cell ? meaningOf(textOf(cell)) : undefined;
}

function countFields(cells: Cell[]): number {
  return new Set(cells.flatMap((cell) => meaningOfCell(cell)?.field ?? [])).size;
}

/** For a table that has no id heading, so that a cover or a page of notes is all that gets skipped. */
export function looksLikeStaff({ rows }: Table): boolean {
  const top = rows.slice(0, HEADING_ROWS).map(({ cells }) => Object.values(cells));
  // In a first column, "Name" is more likely the label of a form.
  const hasName = (cells: Cell[]): boolean =>
    cells.slice(1).some((cell) => meaningOfCell(cell)?.field === 'name' && meaningOfCell(cell)?.rank === 0);
  const withEmail = top.filter((cells) => cells.length > 1 && cells.some((cell) => EMAIL.test(textOf(cell))));
  return withEmail.length > 1 || top.some((cells) => countFields(cells) > 1 || hasName(cells));
}

export function findHeading(table: Table): Heading | undefined {
  for (const [position, row] of table.rows.slice(0, HEADING_ROWS).entries()) {
    if (!hasIdHeading(row.cells)) continue;
    const [above, below] = [table.rows[position - 1], table.rows[position + 1]];
    const own = below && continuesHeading(row, below) ? [row, below] : [row];
    if (countFields(own.flatMap(({ cells }) => cells)) < 2) continue;
    const rows = above && labelsGroups(table, above, row) ? [above, ...own] : own;
    const byField = groupBy(candidatesOf(table, rows), ({ field }) => field);
    if (!byField.has('userId')) continue;
    const columns = [...byField].map(([field, candidates]) => choose(table, row, field, candidates));
    return { rows, end: position + own.length, columns };
  }
  return undefined;
}

/** The second row of a heading has no id of a person. */
function continuesHeading(row: Row, below: Row): boolean {
  const id = below.cells[idColumnOf(row.cells)];
  return countFields(below.cells) > 0 && (!id || meaningOfCell(id)?.field === 'userId');
}

/** One cell at the start of its row is a title, unless it is merged and ends before the id. So is a row with "Date:". */
function labelsGroups({ merges }: Table, above: Row, row: Row): boolean {
  if (above.index !== row.index - 1 || above.cells.some((cell) => /[:：]/.test(textOf(cell)))) return false;
  const [first, id] = [row.cells.findIndex((cell) => cell), idColumnOf(row.cells)];
  return (
    above.cells.some((cell, column) => cell && column > first) ||
    merges.some(({ endRow, endCol }) => endRow === above.index && endCol < id)
  );
}

/** For each column, the cell of this row that stands over it. */
function labelsOf({ merges }: Table, { index, cells }: Row, width: number): (Label | undefined)[] {
  const inRow = merges.filter(({ startRow, endRow }) => startRow <= index && index <= endRow);
  const ends = new Map(inRow.map(({ startCol, endCol }) => [startCol, endCol]));
  let start = 0;
  return Array.from({ length: width }, (_, column) => {
    if (textOf(cells[column]).trim()) start = column;
    const label = textOf(cells[start]).trim();
    if (column <= (ends.get(start) ?? start)) return { label };
    return inRow.length > 0 || meaningOf(label) ? undefined : { label, isGuess: true };
  });
}

/** The columns that name a field, except those that are surely somebody else's. */
function candidatesOf(table: Table, rows: Row[]): Column[] {
  const width = Math.max(...rows.map(({ cells }) => cells.length));
  const labels = rows.map((row) => labelsOf(table, row, width));
  const candidates: Column[] = [];
  for (let column = 0; column < width; column++) {
    const last = rows.findLastIndex(({ cells }) => textOf(cells[column]).trim());
    const stack = labels.slice(0, last + 1).flatMap((each) => each[column] ?? []);
    const named = stack.findLast(({ label }) => meaningOf(label));
    const meaning = named && meaningOf(named.label);
    if (!meaning) continue;
    const parts = stack.filter(({ label }) => label && (meaningOf(label) || !TITLE.test(label)));
    const remarks = parts.flatMap(({ label, isGuess }) =>
      wordsOf(label)
        .filter((word) => !OWN.test(word) && meaningOf(word)?.field !== meaning.field)
        .map((word) => ({ isForeign: NOT_OWN.test(word), isGuess })),
    );
    if (remarks.some(({ isForeign, isGuess }) => isForeign && !isGuess)) continue;
    const title = [...new Set(parts.map(({ label }) => label))].join(' / ');
    // What is probably somebody else's gives way to any other column.
    const rank = remarks.some(({ isForeign }) => isForeign) ? Infinity : meaning.rank;
    candidates.push({ field: meaning.field, rank, column, title, isDoubtful: remarks.length > 0 });
  }
  return candidates;
}

/** The surest heading is taken. A hidden or doubtful column gives way to an equal one, and any other tie is refused. */
function choose(table: Table, { index }: Row, field: Field, candidates: Column[]): Column {
  const bestRank = Math.min(...candidates.map(({ rank }) => rank));
  const plain = candidates.filter(({ isDoubtful }) => !isDoubtful);
  const visible = plain.filter(({ column }) => !table.columns[column]?.hidden);
  const [best, tie] = (visible.length > 0 ? visible : plain).filter(({ rank }) => rank === bestRank);
  if (best && !tie) return best;

  const names = candidates.slice(0, 10).map(({ title, column }) => `"${title}" (${colToLetter(column)})`);
  const [en, zh] = table.sheet === null ? ['', ''] : [` of "${table.sheet}"`, `“${table.sheet}”`];
  const why =
    candidates.length > 1
      ? text(
          `Row ${index + 1}${en} has a heading for ${field} twice or more: ${names.join(', ')}. Keep one, and head it ${field}.`,
          `${zh}第 ${index + 1} 行有多列可能是 ${field}：${names.join('、')}。请只保留一列，并把表头改为 ${field}。`,
        )
      : text(
          `In row ${index + 1}${en}, ${names[0]} may not be the person's own ${field}. Head it only ${field}, or delete the column.`,
          `${zh}第 ${index + 1} 行的 ${names[0]} 不一定是本人的 ${field}。请把表头改为只有 ${field}，或删除该列。`,
        );
  throw invalidField('', why, 'unreadable_file');
}
