// Reads a CSV file or an Excel workbook into rows of the text that its cells display.

import { parse } from 'csv-parse/sync';
import { unzipSync, zipSync } from 'fflate';
import { readXls, readXlsx } from 'hucre/xlsx';
import { BusError, invalidField, messageOf, tooLarge } from '../../../base/errors.ts';
import { MIB } from '../../../base/memory.ts';
import { text } from '../../../base/text.ts';
import { closeGaps } from './close-gaps.ts';
import { decodeCsv } from './decode.ts';
import { type Table, toTable } from './table.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_UNZIPPED_BYTES = 160 * MIB;
const ZIP = Buffer.from('PK\x03\x04', 'latin1');
/** The signature of an .xls file, and also of an .xlsx file that has a password. */
const COMPOUND_FILE = Buffer.from('d0cf11e0', 'hex');

interface Spreadsheet {
  tables: Table[];
  /** Null for a workbook. */
  encoding: string | null;
}

/** A CSV file's delimiter is the first one that produces a row which `isHeading` accepts. */
export async function readSpreadsheet(
  file: Buffer,
  namedEncoding: string | undefined,
  isHeading: (cells: string[]) => boolean,
): Promise<Spreadsheet> {
  const start = file.subarray(0, 4);
  try {
    if (start.equals(ZIP)) return { encoding: null, tables: await readVisibleXlsx(file) };
    if (start.equals(COMPOUND_FILE)) return { encoding: null, tables: await readPlainXls(file) };
    const { content, encoding } = decodeCsv(file, namedEncoding);
    const rows = readCsv(content, isHeading).flatMap((cells, index) =>
      cells.some((cell) => cell.trim()) ? [{ index, cells }] : [],
    );
    return { encoding, tables: [{ sheet: null, rows, merges: [], columns: [] }] };
  } catch (error) {
    if (error instanceof BusError) throw error;
    const reason = messageOf(error);
    throw invalidField(
      '',
      text(`This cannot be read as CSV or as a workbook: ${reason}`, `无法按 CSV 或 Excel 读取该文件：${reason}`),
      'unreadable_file',
    );
  }
}

function readCsv(content: string, isHeading: (cells: string[]) => boolean): string[][] {
  const options = { relax_column_count: true, relax_quotes: true, ltrim: true, record_delimiter: ['\r\n', '\n', '\r'] };
  const start = content.slice(0, 64 * 1024);
  const delimiter = DELIMITERS.find((candidate) =>
    parse(start, { ...options, delimiter: candidate, to: 100, skip_records_with_error: true }).some(isHeading),
  );
  return parse(content, { ...options, delimiter: delimiter ?? ',' });
}

/** The library tells neither which sheets are hidden, nor a number's format, nor some formulas' results from blanks. */
async function readPlainXls(file: Buffer): Promise<Table[]> {
  const sheets = (await readXls(file)).sheets.filter(({ rows }) => rows.length > 0);
  if (sheets.length > 1) {
    const reason = text(
      'This .xls file has several sheets. Open it in Excel, and save it as xlsx.',
      '该 .xls 文件包含多个工作表，请用 Excel 打开后另存为 xlsx。',
    );
    throw invalidField('', reason, 'unreadable_file');
  }
  return sheets.map((sheet) => ({
    ...toTable(sheet),
    unsureValues: sheet.rows,
  }));
}

async function readVisibleXlsx(file: Buffer): Promise<Table[]> {
  const parts = unzipWithinLimit(file);
  const originalIndexes = closeGaps(parts);
  const { sheets } = await readXlsx(zipSync(parts, { level: 0 }), {
    readStyles: true,
    sheets: ({ hidden, veryHidden }) => !hidden && !veryHidden,
  });
  return sheets.map((sheet) => toTable(sheet, originalIndexes));
}

/**
 * The xlsx reader would inflate up to 2 GB. fflate stops each entry at its declared size, so the declared sizes can be
 * summed.
 */
function unzipWithinLimit(file: Buffer): Record<string, Uint8Array> {
  let bytes = 0;
  function filter({ originalSize }: { originalSize: number }): boolean {
    bytes += originalSize;
    if (bytes <= MAX_UNZIPPED_BYTES) return true;
    throw tooLarge(
      text(
        'The workbook unpacks to over 160 MiB. Save it as CSV, or split it.',
        '工作簿解压后超过 160 MiB，请另存为 CSV 或拆分。',
      ),
    );
  }
  return unzipSync(file, { filter });
}
