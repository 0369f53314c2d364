// Converts a worksheet into the text that its cells display.
import { formatValue } from 'hucre';
import type { CellValue, MergeRange, Sheet, Cell as SheetCell } from 'hucre/xlsx';
import { type Text, text } from '../../../base/text.ts';
import type { OriginalIndexes } from './close-gaps.ts';

/** Excel keeps 15 digits of a number. */
const MIN_ROUNDED_NUMBER = 1e15;
/** The parts of a number format that are not digits: text, colours, conditions and padding. */
const LITERALS = /"[^"]*"|\[[^\]]*\]|[\\_*]./g;

const NO_RESULT = text(
  'is a formula whose saved result is missing or 0; open the file in Excel and save it, or paste the values',
  '是没有计算结果或结果为 0 的公式，请用 Excel 打开后保存，或粘贴为值',
);

/** A cell's text or, as a `Text`, the reason why the typed value is lost. */
export type Cell = string | Text;

export interface Row {
  /** Rows and columns count from 0. */
  index: number;
  /** A sparse array. */
  cells: Cell[];
}

export interface Table {
  /** Null for a CSV file. */
  sheet: string | null;
  /** Empty rows are left out. */
  rows: Row[];
  merges: MergeRange[];
  columns: { hidden?: boolean }[];
  /** For an xls file, in which a value that is not text may show something else than was read. */
  unsureValues?: CellValue[][];
}

export function cellText(cell: Cell | undefined): string {
  return typeof cell === 'string' ? cell : '';
}

export function toTable(sheet: Sheet, originalIndexes?: OriginalIndexes): Table {
  const { name, merges = [], columns = [] } = sheet;
  const rows = sheet.rows.flatMap((values, row) => {
    const cells: Cell[] = [];
    values.forEach((value, column) => {
      const cell = readCell(value, sheet.cells?.get(`${row},${column}`));
      if (cell) cells[originalIndexes?.columns[column] ?? column] = cell;
    });
    return cells.length > 0 ? [{ index: originalIndexes?.rows[row] ?? row, cells }] : [];
  });
  fillDown(rows, merges);
  return { sheet: name, rows, merges, columns };
}

function readCell(value: CellValue, details: SheetCell | undefined): Cell {
  // Libraries that write a formula leave its result empty, or 0.
  if (details?.formula !== undefined && (value === null || value === 0)) return NO_RESULT;
  if (value instanceof Date)
    return text(
      'has been rewritten as a date; make the column text and fill it in again',
      '已被当作日期改写，请把该列设为文本后重新填写',
    );
  return typeof value === 'number' ? readNumberCell(value, details?.style?.numFmt) : String(value ?? '');
}

/**
 * An id's leading zeros or prefix may exist only in its number format, so such a format is applied. A format that only
 * adds decimals or thousands separators is ignored.
 */
function readNumberCell(value: number, numFmt = ''): Cell {
  if (!Number.isInteger(value) || Math.abs(value) >= MIN_ROUNDED_NUMBER)
    return text(
      `is stored as the number ${value}, which may have lost digits; make the column text and fill it in again`,
      `被存为数值 ${value}，可能已丢失位数，请把该列设为文本后重新填写`,
    );
  const format = numFmt.replace(/\[DBNum\d\]/gi, '').replace(/General/i, '0');
  const [digits = ''] = format.replace(LITERALS, '').split(';');
  const isIdFormat = /^[^.,]*00/.test(digits) || (digits.includes('0') && !/[.,%]|e[+-]/i.test(digits));
  return isIdFormat ? formatValue(value, format) : String(value);
}

/** Copies a merged cell's value into its other rows, because only the first row stores it. */
function fillDown(rows: Row[], merges: MergeRange[]): void {
  const positions = new Map(rows.map(({ index }, position) => [index, position]));
  for (const { startRow, endRow, startCol } of merges) {
    let position = positions.get(startRow) ?? rows.length;
    const cell = rows[position]?.cells[startCol];
    if (!cell) continue;
    for (let row = rows[++position]; row && row.index <= endRow; row = rows[++position]) row.cells[startCol] = cell;
  }
}
