// Reads what hucre's `readXls` leaves out: number formats, hidden sheets and columns, and the text results of shared
// formulas. Without them, an id shown as 007 would be imported as 7, and hidden sheets would be imported too. `readXls`
// has no option for these, and hucre does not export its record or container parsers, so this file walks both itself.
// The layouts are those of [MS-XLS] and [MS-CFB].
import { type Cell, readXls, type Sheet } from 'hucre/xlsx';

const RECORD = {
  formula: 0x6,
  end: 0xa,
  columns: 0x7d,
  sheet: 0x85,
  numbers: 0xbd,
  style: 0xe0,
  number: 0x203,
  formulaText: 0x207,
  shortNumber: 0x27e,
  format: 0x41e,
};
const MAX_COLUMNS = 256;
/** A shorter stream is kept in small sectors, inside the root entry's stream. */
const MIN_STREAM_BYTES = 4096;
const SMALL_SECTOR_BYTES = 64;

export async function readVisibleXls(file: Buffer): Promise<Sheet[]> {
  const { sheets } = await readXls(file);
  const stream = readWorkbookStream(file);
  const formats = new Map<number, string>();
  const formatIds: number[] = [];
  const entries: Buffer[] = [];
  for (const [type, data] of readRecords(stream, 0)) {
    if (type === RECORD.format) formats.set(data.readUInt16LE(0), readString(data.subarray(2)));
    if (type === RECORD.style) formatIds.push(data.readUInt16LE(2));
    if (type === RECORD.sheet) entries.push(data);
  }
  const styles = formatIds.map((id) => ({ numFmt: formats.get(id) }));
  return sheets.flatMap((sheet, index) => {
    const entry = entries[index] as Buffer;
    const isHidden = (entry.readUInt8(4) & 3) !== 0;
    return isHidden ? [] : [addDetails(sheet, readRecords(stream, entry.readUInt32LE(0)), styles)];
  });
}

function addDetails(sheet: Sheet, records: Iterable<[number, Buffer]>, styles: Cell['style'][]): Sheet {
  const cells = new Map<string, Cell>();
  const columns: { hidden?: boolean }[] = [];
  let formula = { row: 0, column: 0 };
  for (const [type, data] of records) {
    const uint16At = (offset: number): number => data.readUInt16LE(offset);
    const setStyle = (column: number, style: number): void => {
      cells.set(`${uint16At(0)},${column}`, { value: null, type: 'number', style: styles[style] });
    };
    if (type === RECORD.number || type === RECORD.shortNumber || type === RECORD.formula)
      setStyle(uint16At(2), uint16At(4));
    if (type === RECORD.numbers)
      for (let at = 4, column = uint16At(2); at + 6 < data.length; at += 6) setStyle(column++, uint16At(at));
    if (type === RECORD.columns && uint16At(8) & 1)
      for (let column = uint16At(0); column <= uint16At(2) && column < MAX_COLUMNS; column++)
        columns[column] = { hidden: true };
    if (type === RECORD.formula) formula = { row: uint16At(0), column: uint16At(2) };
    if (type === RECORD.formulaText) {
      const row = sheet.rows[formula.row] ?? [];
      row[formula.column] = readString(data);
      sheet.rows[formula.row] = row;
    }
  }
  return { ...sheet, cells, columns };
}

/** Yields the records of one section: the workbook's globals, or one sheet. */
function* readRecords(stream: Buffer, start: number): Generator<[type: number, data: Buffer]> {
  for (let at = start; at + 4 <= stream.length && stream.readUInt16LE(at) !== RECORD.end; ) {
    const next = at + 4 + stream.readUInt16LE(at + 2);
    yield [stream.readUInt16LE(at), stream.subarray(at + 4, next)];
    at = next;
  }
}

function readString(data: Buffer): string {
  const [length, isWide] = [data.readUInt16LE(0), data.readUInt8(2) & 1];
  return isWide ? data.toString('utf16le', 3, 3 + 2 * length) : data.toString('latin1', 3, 3 + length);
}

/** An xls file is a small file system, in which the stream `Workbook` has the records. */
function readWorkbookStream(file: Buffer): Buffer {
  const size = 2 ** file.readUInt16LE(30);
  const sectors = split(file.subarray(size), size);
  const tableSectors = split(file.subarray(76, 512), 4);
  // The header lists the first 109 sectors of the allocation table. Each further list ends with the next one's sector.
  for (let list = sectors[file.readUInt32LE(68)]; list && tableSectors.length < sectors.length; ) {
    tableSectors.push(...split(list.subarray(0, -4), 4));
    list = sectors[list.readUInt32LE(size - 4)];
  }
  const table = Buffer.concat(tableSectors.flatMap((id) => sectors[id.readUInt32LE()] ?? []));
  const read = (first: number): Buffer => readChain(sectors, table, first);

  const entries = split(read(file.readUInt32LE(48)), 128);
  const [root, entry] = [entries[0], entries.find((each) => /^(Workbook|Book)\0/.test(each.toString('utf16le')))];
  if (!root || !entry) throw new Error('it has no Workbook stream');
  if (entry.readUInt32LE(120) >= MIN_STREAM_BYTES) return read(entry.readUInt32LE(116));
  const smallSectors = split(read(root.readUInt32LE(116)), SMALL_SECTOR_BYTES);
  return readChain(smallSectors, read(file.readUInt32LE(60)), entry.readUInt32LE(116));
}

/**
 * Joins a chain of sectors. `table` has the number of each sector's successor, and the length check ends a chain that
 * loops.
 */
function readChain(sectors: Buffer[], table: Buffer, first: number): Buffer {
  const chain: Buffer[] = [];
  for (let id = first; id < sectors.length && chain.length < sectors.length; id = table.readUInt32LE(4 * id))
    chain.push(sectors[id] as Buffer);
  return Buffer.concat(chain);
}

function split(bytes: Buffer, size: number): Buffer[] {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}
