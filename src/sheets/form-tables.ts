// Lays out form data as the tables of a sheet.

import { type FormText, readDataUrl } from '../approvals/wording/form-text.ts';
import { unique } from '../base/collections.ts';
import { tooLarge } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { isRecord } from '../json/raw.ts';

/** A wider table would have columns too narrow to read, so its rows are listed field by field. */
const MAX_COLUMNS = 9;
const MAX_CELLS = 200_000;
/** More than a form and its labels can fairly come to, and than the pages of a sheet hold. */
const MAX_CHARACTERS = 10_000_000;
const MAX_PARENT_LENGTH = 40;
const PICTURE_TYPES = ['image/png', 'image/jpeg', 'image/jpg'];

/** `text` is printed if the picture cannot be. */
interface Picture {
  base64: string;
  text: string;
}

export type Cell = string | Picture;

export interface Table {
  caption?: string;
  /** Without a header, each row alternates labels and values. */
  header?: string[];
  rows: Cell[][];
}

/** Use one instance for each sheet, because it counts the sheet's cells against the limit. */
export class FormTables {
  #cells = 0;
  #charactersLeft = MAX_CHARACTERS;

  constructor(
    private readonly form: FormText,
    private readonly rowLabel: string,
  ) {}

  countCells(more: number): void {
    this.#cells += more;
    if (this.#cells > MAX_CELLS)
      throw tooLarge(text('An approval sheet may have at most 200,000 cells', '审批单最多 200,000 个单元格'));
  }

  /** Consecutive plain fields share a table of labels and values. Each list of records gets its own table. */
  buildTables(fields: Map<string, unknown>): Table[] {
    const tables: Table[] = [];
    for (const name of this.form.inOrder([...fields.keys()]))
      this.#addField(tables, name, this.form.label(name), fields.get(name));
    return tables;
  }

  #addField(tables: Table[], key: string, label: string, value: unknown): void {
    const { form } = this;
    const list = Array.isArray(value) && value.length > 0 ? value : undefined;
    const records = list?.every(isRecord) ? list : undefined;
    const columns = form.inOrder(unique(records?.flatMap(Object.keys) ?? []));
    // A cell can hold one picture and nothing else, so records with nested pictures are listed field by field.
    const fitsTable =
      columns.length <= MAX_COLUMNS && !records?.some((record) => Object.values(record).some(holdsPictures));
    if (records && fitsTable) {
      this.countCells(records.length * (columns.length + 1));
      const rows = records.map((record, index) => [
        String(index + 1),
        ...columns.map((column) => (Object.hasOwn(record, column) ? this.#cell(record[column], column) : '')),
      ]);
      tables.push({ caption: label, header: [this.rowLabel, ...columns.map((column) => form.label(column))], rows });
    } else if (list && (records || holdsPictures(list))) {
      for (const [index, item] of list.entries())
        this.#addField(tables, key, nestedLabel(label, String(index + 1)), item);
    } else if (isRecord(value) && Object.keys(value).length > 0) {
      for (const name of form.inOrder(Object.keys(value)))
        this.#addField(tables, name, nestedLabel(label, form.label(name)), value[name]);
    } else {
      this.countCells(2);
      if (tables.length === 0 || tables.at(-1)?.header) tables.push({ rows: [] });
      tables.at(-1)?.rows.push([label, this.#cell(value, key)]);
    }
  }

  #cell(value: unknown, key: string): Cell {
    const [shown, base64] = [this.form.lines(value, key, this.#charactersLeft), readPicture(value)];
    this.#charactersLeft -= shown.length;
    if (this.#charactersLeft < 0)
      throw tooLarge(text('An approval sheet may have at most 10,000,000 characters', '审批单最多 10,000,000 个字符'));
    return base64 ? { base64, text: shown } : shown;
  }
}

function readPicture(value: unknown): string | undefined {
  const data = readDataUrl(value);
  return data && PICTURE_TYPES.includes(data.type) ? data.base64 : undefined;
}

function holdsPictures(value: unknown): boolean {
  const items = Array.isArray(value) ? value : isRecord(value) ? Object.values(value) : [];
  return items.some((item) => readPicture(item) || holdsPictures(item));
}

/** The parent's label is repeated in each of its rows, so it is shortened. */
function nestedLabel(parent: string, name: string): string {
  const short = parent.length > MAX_PARENT_LENGTH ? `…${parent.slice(-MAX_PARENT_LENGTH).toWellFormed()}` : parent;
  return `${short} / ${name}`;
}
