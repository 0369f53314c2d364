// Streams a report as CSV or xlsx, in such a way that a spreadsheet program changes no value and runs none.
import { writeCsvStream } from 'hucre/csv';
import { writeXlsxStream } from 'hucre/xlsx';
import { IANAZone } from 'luxon';
import type { TimeRange } from '../api/time.ts';
import { type Locale, type Text, text } from '../base/text.ts';
import { RawJson } from '../json/raw.ts';
import { NO_CACHE_HEADERS } from '../sheets/store.ts';
import type { FileFormat } from './period.ts';

export const FILE_TYPES: Record<FileFormat, string> = {
  csv: 'text/csv',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
};

/** A `RawJson` is a number. It becomes text if a spreadsheet would round it. */
export type Cell = string | number | RawJson | Date | null;

export interface Column {
  title: Text;
  width: number;
  kind?: 'time' | 'amount';
}

export interface ReportFile {
  name: string;
  title: Text;
  columns: Column[];
  rows: AsyncIterable<Cell[][]> | Iterable<Cell[][]>;
  /** Lines below the rows. It is called once they have all been read. */
  listTotals?(): Text[];
  range: TimeRange;
  /** It too is called after the rows, since retention may delete some while they are read. */
  findRemovedUntil(): Promise<Date | null>;
}

const SPREADSHEET_DIGITS = 15;
const NUMBER_FORMATS = { time: 'yyyy-mm-dd hh:mm:ss', amount: '0.00########' };
/** What a spreadsheet would read as a number, a date or a time. */
const LOOKS_NUMERIC = /^\s*[($¥€£]?[\d.][\d\s.,:/e%+)年月日-]*$/i;
/** Excel reads `_x0041_` as `A`, and opens no file that has one of the two characters that XML forbids. */
const NEEDS_XLSX_ESCAPE = /_(?=x[\da-f]{4}_)|[\ufffe\uffff]/gi;
/** The years in which a spreadsheet shows a time rightly. */
const [FIRST_YEAR, LAST_YEAR] = [1901, 9999];
const QUARTER_HOUR_MS = 15 * 60 * 1000;

export function sendFile(file: ReportFile, format: FileFormat, locale: Locale, zone: string): Response {
  const toLocal = localClock(zone);
  const showTime = (time: Date): string => toLocal(time).toISOString().slice(0, -5).replace('T', ' ');

  function convert(cell: Cell): string | number | Date | null {
    if (cell instanceof Date) {
      const year = toLocal(cell).getUTCFullYear();
      return format === 'csv' || year < FIRST_YEAR || year > LAST_YEAR ? showTime(cell) : toLocal(cell);
    }
    if (cell === null || typeof cell === 'number') return cell;
    const written = String(cell);
    if (cell instanceof RawJson && fitsSpreadsheet(written)) return Number(written);
    if (format === 'xlsx') return written.replace(NEEDS_XLSX_ESCAPE, escapeForXlsx);
    // CSV has no types, and quotes do not help. A tab at its end keeps a value text.
    return LOOKS_NUMERIC.test(written.normalize('NFKC')) ? `${written}\t` : written;
  }
  async function* listRows(): AsyncGenerator<ReturnType<typeof convert>[]> {
    yield file.columns.map(({ title }) => convert(title[locale]));
    for await (const rows of file.rows) for (const row of rows) yield row.map(convert);
    yield [];
    const period = describePeriod(file.range, await file.findRemovedUntil(), showTime, zone);
    for (const line of [...(file.listTotals?.() ?? []), ...period]) yield [convert(line[locale])];
  }

  const body =
    format === 'csv'
      ? writeCsvStream(listRows(), { bom: true, escapeFormulae: true })
      : writeXlsxStream(listRows(), {
          name: file.title[locale],
          columns: file.columns.map(({ width, kind }) => ({ width, numFmt: kind && NUMBER_FORMATS[kind] })),
          freezePane: { rows: 1 },
        });
  const days = [file.range.startAt, file.range.endAt].flatMap((time) => (time ? showTime(time).split(' ', 1) : []));
  return new Response(body, {
    headers: {
      ...NO_CACHE_HEADERS,
      'Content-Type': FILE_TYPES[format] + (format === 'csv' ? '; charset=utf-8' : ''),
      'Content-Disposition': `attachment; filename="${[file.name, ...days].join('_')}.${format}"`,
    },
  });
}

function escapeForXlsx(character: string): string {
  return `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`;
}

function fitsSpreadsheet(number: string): boolean {
  const [, whole = '', fraction = ''] = /^-?(\d+)(?:\.(\d{1,10}))?$/.exec(number) ?? [];
  return whole !== '' && whole.length + fraction.replace(/0+$/, '').length <= SPREADSHEET_DIGITS;
}

/** A spreadsheet's times have no zone. This gives the time whose UTC reading is the zone's clock. */
function localClock(name: string): (time: Date) => Date {
  const [zone, offsets] = [IANAZone.create(name), new Map<number, number>()];
  return (time) => {
    // Looking an offset up takes longer than writing the rest of a row.
    const quarter = Math.floor(time.getTime() / QUARTER_HOUR_MS);
    if (offsets.size > 1_000) offsets.clear();
    const minutes = offsets.get(quarter) ?? zone.offset(time.getTime());
    offsets.set(quarter, minutes);
    return new Date(time.getTime() + minutes * 60_000);
  };
}

function describePeriod(
  range: TimeRange,
  removedUntil: Date | null,
  show: (time: Date) => string,
  zone: string,
): Text[] {
  const [start, end] = [range.startAt, range.endAt].map((time) => (time ? show(time) : '…'));
  return [
    text(`Period: ${start} to ${end} (${zone})`, `期间：${start} 至 ${end}（${zone}）`),
    removedUntil
      ? text(
          `Incomplete: retention has removed history from the start of this period until ${show(removedUntil)}.`,
          `不完整：本期间开始至 ${show(removedUntil)} 的历史已按保留期删除。`,
        )
      : text('Retention has removed nothing from this period.', '本期间没有记录因保留期被删除。'),
  ];
}
