// The xlsx reader fills the whole rectangle up to a sheet's last cell, so one stray cell far away would cost seconds.
import { cellRef, parseCellRef } from 'hucre/xlsx';

/** The start of a cell's tag, up to the end of its address if it has one. */
const CELL = /(<(?:\w+:)?c(?=[\s/>]))(?:([^<>]*?\sr=["'])([A-Z]+\d+))?/g;

/** For each row and column that is read, its index in the file. */
export interface Origins {
  rows: number[];
  columns: number[];
}

/** Renumbers the cells of an unzipped workbook in place, leaving out the rows and columns that have none. */
export function closeGaps(parts: Record<string, Uint8Array>): Origins | undefined {
  const sheets = Object.entries(parts)
    .map(([name, part]) => ({ name, xml: Buffer.from(part.buffer, part.byteOffset, part.length) }))
    .filter(({ xml }) => xml.includes('sheetData'));
  const [usedRows, usedColumns] = [new Set<number>(), new Set<number>()];
  for (const { xml } of sheets) {
    for (const [, , , address] of xml.toString('latin1').matchAll(CELL)) {
      // A cell with no address follows the one before it, so nothing may move.
      if (!address) return undefined;
      const { row, col } = parseCellRef(address);
      usedRows.add(row);
      usedColumns.add(col);
    }
  }
  const [rows, columns] = [ascending(usedRows), ascending(usedColumns)];
  const rectangle = ((rows.at(-1) ?? -1) + 1) * ((columns.at(-1) ?? -1) + 1);
  if (rectangle <= 2 * rows.length * columns.length) return undefined;

  const [newRows, newColumns] = [positionsOf(rows), positionsOf(columns)];
  for (const { name, xml } of sheets) {
    const moved = xml.toString('latin1').replace(CELL, (_cell, tag, attributes, address) => {
      const { row, col } = parseCellRef(address);
      return tag + attributes + cellRef(newRows.get(row) ?? row, newColumns.get(col) ?? col);
    });
    parts[name] = Buffer.from(moved, 'latin1');
  }
  return { rows, columns };
}

function ascending(indexes: Set<number>): number[] {
  return [...indexes].sort((a, b) => a - b);
}

function positionsOf(indexes: number[]): Map<number, number> {
  return new Map(indexes.map((index, position) => [index, position]));
}
