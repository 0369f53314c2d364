// Removes the empty rows and columns of a workbook before it is read. The xlsx reader fills the whole rectangle up to a
// sheet's last cell, so one stray cell far away would cost seconds.
import { cellRef, parseCellRef } from 'hucre/xlsx';

/** The start of a cell's tag, up to the end of its address if it has one. */
const CELL = /(<(?:\w+:)?c(?=[\s/>]))(?:([^<>]*?\sr=["'])([A-Z]+\d+))?/g;

/** For each remaining row and column, its index in the original file. */
export interface OriginalIndexes {
  rows: number[];
  columns: number[];
}

/**
 * Renumbers the cells of an unzipped workbook in place, leaving out the rows and columns that have no cells. Returns
 * undefined if it changes nothing.
 */
export function closeGaps(parts: Record<string, Uint8Array>): OriginalIndexes | undefined {
  const sheets = Object.entries(parts)
    .map(([name, part]) => ({ name, xml: Buffer.from(part.buffer, part.byteOffset, part.length) }))
    .filter(({ xml }) => xml.includes('sheetData'));
  const [usedRows, usedColumns] = [new Set<number>(), new Set<number>()];
  for (const { xml } of sheets) {
    for (const [, , , address] of xml.toString('latin1').matchAll(CELL)) {
      // A cell with no address is placed after the previous cell, so renumbering would misplace it.
      if (!address) return undefined;
      const { row, col } = parseCellRef(address);
      usedRows.add(row);
      usedColumns.add(col);
    }
  }
  const [rows, columns] = [sortAscending(usedRows), sortAscending(usedColumns)];
  const rectangle = ((rows.at(-1) ?? -1) + 1) * ((columns.at(-1) ?? -1) + 1);
  if (rectangle <= 2 * rows.length * columns.length) return undefined;

  const [newRows, newColumns] = [indexPositions(rows), indexPositions(columns)];
  for (const { name, xml } of sheets) {
    const moved = xml.toString('latin1').replace(CELL, (_cell, tag, attributes, address) => {
      const { row, col } = parseCellRef(address);
      return tag + attributes + cellRef(newRows.get(row) ?? row, newColumns.get(col) ?? col);
    });
    parts[name] = Buffer.from(moved, 'latin1');
  }
  return { rows, columns };
}

function sortAscending(indexes: Set<number>): number[] {
  return [...indexes].sort((a, b) => a - b);
}

function indexPositions(indexes: number[]): Map<number, number> {
  return new Map(indexes.map((index, position) => [index, position]));
}
