// Draws ruled tables that run over pages: the header repeats, and a row taller than a page is split.
import type { Table } from './sheet.ts';
import type { Typesetter } from './typeset.ts';

export const INK = { text: '#1f2329', faint: '#646a73', rule: '#9aa0a6', shade: '#f2f3f5' };

const SIZE = 9.5;
const LINE = 15;
const PAD = { x: 6, y: 4 };
const LABEL_WIDTH = 96;
/** A row up to this tall moves to the next page whole. */
const KEEP_TOGETHER_LINES = 8;
const NUMBER = /^-?[\d,]+(\.\d+)?$/;

interface Cell {
  lines: string[];
  width: number;
  shaded: boolean;
  alignRight: boolean;
}

export class TablePainter {
  readonly left: number;
  readonly width: number;

  constructor(
    private readonly doc: PDFKit.PDFDocument,
    private readonly type: Typesetter,
    /** False to lay the pages out without drawing on them. */
    private readonly paints: boolean,
  ) {
    const { margins, width } = doc.page;
    this.left = margins.left;
    this.width = width - margins.left - margins.right;
  }

  /** Starts a new page unless this much is left, so that a heading stays with what it heads. */
  needRoom(height: number): void {
    if (this.#roomLeft() < height) this.doc.addPage();
  }

  draw({ header, rows }: Table): void {
    if (!header) {
      for (const row of rows) this.#drawRow(this.#labelledCells(row));
      return;
    }
    const widths = this.#columnWidths([header, ...rows]);
    const numeric = header.map((_name, column) => rows.every((row) => !row[column] || NUMBER.test(row[column])));
    const cellsOf = (row: string[], shaded: boolean): Cell[] =>
      row.map((content, column) => this.#cell(content, widths[column] ?? 0, shaded, numeric[column]));

    const headerCells = cellsOf(header, true);
    const repeated = tallest(headerCells) <= KEEP_TOGETHER_LINES ? headerCells : undefined;
    this.#drawRow(headerCells);
    for (const row of rows) this.#drawRow(cellsOf(row, false), repeated);
  }

  #cell(content: string, width: number, shaded: boolean, alignRight = false): Cell {
    return { lines: this.type.wrap(content, SIZE, width - 2 * PAD.x), width, shaded, alignRight };
  }

  #labelledCells(row: string[]): Cell[] {
    const valueWidth = (2 * this.width) / row.length - LABEL_WIDTH;
    return row.map((content, index) =>
      index % 2 === 0 ? this.#cell(content, LABEL_WIDTH, true) : this.#cell(content, valueWidth, false),
    );
  }

  /** Narrow columns get what they need, and the wide ones share the rest. */
  #columnWidths(rows: string[][]): number[] {
    const needed = (rows[0] ?? [])
      .map((_name, column) =>
        rows.reduce(
          (widest, row) => Math.max(widest, this.type.width(this.type.printable((row[column] ?? '').slice(0, 80)))),
          1,
        ),
      )
      .map((width) => width * SIZE + 2 * PAD.x);

    const widths = [...needed];
    let left = this.width;
    const narrowFirst = [...needed.entries()].sort((a, b) => a[1] - b[1]);
    for (const [position, [column, need]] of narrowFirst.entries()) {
      widths[column] = Math.min(need, left / (needed.length - position));
      left -= widths[column];
    }
    // What is spare goes to all but the row number.
    return widths.map((width, column) =>
      widths.length === 1 ? this.width : column === 0 ? width : width + left / (widths.length - 1),
    );
  }

  #roomLeft(): number {
    return this.doc.page.maxY() - this.doc.y;
  }

  #drawRow(cells: Cell[], header?: Cell[]): void {
    const total = tallest(cells);
    for (let from = 0; from < total; ) {
      const fitting = (): number => Math.floor((this.#roomLeft() - 2 * PAD.y) / LINE);
      if (fitting() < (total <= KEEP_TOGETHER_LINES ? total : Math.min(total - from, 2))) {
        this.doc.addPage();
        if (header) this.#drawRow(header);
      }
      const count = Math.min(fitting(), total - from);
      this.#drawBand(cells, from, count);
      from += count;
    }
  }

  #drawBand(cells: Cell[], from: number, count: number): void {
    const { doc } = this;
    const top = doc.y;
    const height = count * LINE + 2 * PAD.y;
    let x = this.left;
    for (const { lines, width, shaded, alignRight } of this.paints ? cells : []) {
      doc
        .lineWidth(0.5)
        .rect(x, top, width, height)
        .fillAndStroke(shaded ? INK.shade : 'white', INK.rule);
      doc.fontSize(SIZE).fillColor(INK.text);
      for (const [index, line] of lines.slice(from, from + count).entries()) {
        const indent = alignRight ? width - PAD.x - this.type.width(line) * SIZE : PAD.x;
        doc.text(line, x + indent, top + PAD.y + index * LINE, { lineBreak: false });
      }
      x += width;
    }
    doc.y = top + height;
  }
}

function tallest(cells: Cell[]): number {
  return Math.max(...cells.map((cell) => cell.lines.length));
}
