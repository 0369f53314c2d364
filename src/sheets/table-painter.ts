// Draws ruled tables across pages. The header repeats on each page, and a row taller than a page is split.
import type { Cell as Content, Table } from './form-tables.ts';
import type { Image, Pictures } from './pictures.ts';
import type { Typesetter } from './typeset.ts';

export const INK = { text: '#1f2329', faint: '#646a73', rule: '#9aa0a6', shade: '#f2f3f5' };

const FONT_SIZE = 9.5;
const LINE_HEIGHT = 15;
const PADDING = { x: 6, y: 4 };
const LABEL_WIDTH = 96;
/** A row up to this tall moves to the next page whole. */
const KEEP_TOGETHER_LINES = 8;
/** 3 cm. Like every length here, it is in points. */
const MAX_PICTURE_HEIGHT = 85;
/** A picture is drawn at no more than its size on a screen, so that a small one is not enlarged. */
const POINTS_PER_PIXEL = 0.75;
const NUMBER = /^-?[\d,]+(\.\d+)?$/;

interface Cell {
  /** For a picture, enough blank lines to fill its height. */
  lines: string[];
  picture?: Image;
  width: number;
  shaded: boolean;
  alignRight: boolean;
}

export class TablePainter {
  readonly left: number;
  readonly width: number;

  constructor(
    private readonly doc: PDFKit.PDFDocument,
    private readonly typesetter: Typesetter,
    private readonly pictures: Pictures,
    /** False to lay the pages out without drawing on them. */
    private readonly isDrawing: boolean,
  ) {
    const { margins, width } = doc.page;
    this.left = margins.left;
    this.width = width - margins.left - margins.right;
  }

  /** Starts a new page unless this much height is left, so that a heading stays with its table. */
  ensureRoom(height: number): void {
    if (this.#roomLeft() < height) this.doc.addPage();
  }

  draw({ header, rows }: Table): void {
    if (!header) {
      for (const row of rows) this.#drawRow(this.#labelledCells(row));
      return;
    }
    const widths = this.#columnWidths([header, ...rows]);
    const numeric = header.map((_name, column) =>
      rows.every((row) => !row[column] || NUMBER.test(cellText(row[column]))),
    );
    const layOutRow = (row: Content[], shaded: boolean): Cell[] =>
      row.map((content, column) => this.#cell(content, widths[column] ?? 0, shaded, numeric[column]));

    const headerCells = layOutRow(header, true);
    const repeated = maxLineCount(headerCells) <= KEEP_TOGETHER_LINES ? headerCells : undefined;
    this.#drawRow(headerCells);
    for (const row of rows) this.#drawRow(layOutRow(row, false), repeated);
  }

  #cell(content: Content, width: number, shaded: boolean, alignRight = false): Cell {
    const [image, room] = [
      typeof content === 'string' ? undefined : this.pictures.read(content.base64),
      width - 2 * PADDING.x,
    ];
    if (!image) return { lines: this.typesetter.wrap(cellText(content), FONT_SIZE, room), width, shaded, alignRight };
    const scale = Math.min(POINTS_PER_PIXEL, room / image.width, MAX_PICTURE_HEIGHT / image.height);
    const picture = { url: image.url, width: image.width * scale, height: image.height * scale };
    return { lines: Array(Math.ceil(picture.height / LINE_HEIGHT)).fill(''), picture, width, shaded, alignRight };
  }

  #labelledCells(row: Content[]): Cell[] {
    const valueWidth = (2 * this.width) / row.length - LABEL_WIDTH;
    return row.map((content, index) =>
      index % 2 === 0 ? this.#cell(content, LABEL_WIDTH, true) : this.#cell(content, valueWidth, false),
    );
  }

  /** Narrow columns get the width that they need, and the wide ones share the rest. */
  #columnWidths(rows: Content[][]): number[] {
    const needed = (rows[0] ?? [])
      .map((_name, column) =>
        rows.reduce(
          (widest, row) =>
            Math.max(
              widest,
              this.typesetter.width(this.typesetter.printable(cellText(row[column] ?? '').slice(0, 80))),
            ),
          1,
        ),
      )
      .map((width) => width * FONT_SIZE + 2 * PADDING.x);

    const widths = [...needed];
    let spare = this.width;
    const narrowFirst = [...needed.entries()].sort((a, b) => a[1] - b[1]);
    for (const [position, [column, need]] of narrowFirst.entries()) {
      widths[column] = Math.min(need, spare / (needed.length - position));
      spare -= widths[column];
    }
    // Spare width is shared among all columns but the row number.
    return widths.map((width, column) =>
      widths.length === 1 ? this.width : column === 0 ? width : width + spare / (widths.length - 1),
    );
  }

  #roomLeft(): number {
    return this.doc.page.maxY() - this.doc.y;
  }

  #drawRow(cells: Cell[], header?: Cell[]): void {
    const total = maxLineCount(cells);
    const firstLines = Math.max(2, maxLineCount(cells.filter((cell) => cell.picture)));
    for (let from = 0; from < total; ) {
      const linesThatFit = (): number => Math.floor((this.#roomLeft() - 2 * PADDING.y) / LINE_HEIGHT);
      if (
        linesThatFit() < (total <= KEEP_TOGETHER_LINES ? total : Math.min(total - from, from === 0 ? firstLines : 2))
      ) {
        this.doc.addPage();
        if (header) this.#drawRow(header);
      }
      const count = Math.min(linesThatFit(), total - from);
      this.#drawBand(cells, from, count);
      from += count;
    }
  }

  #drawBand(cells: Cell[], from: number, count: number): void {
    const { doc } = this;
    const top = doc.y;
    const height = count * LINE_HEIGHT + 2 * PADDING.y;
    let x = this.left;
    for (const { lines, picture, width, shaded, alignRight } of this.isDrawing ? cells : []) {
      doc
        .lineWidth(0.5)
        .rect(x, top, width, height)
        .fillAndStroke(shaded ? INK.shade : 'white', INK.rule);
      if (picture && from === 0)
        doc.image(picture.url, x + PADDING.x, top + PADDING.y, { fit: [picture.width, picture.height] });
      doc.fillColor(INK.text);
      for (const [index, line] of lines.slice(from, from + count).entries()) {
        const indent = alignRight ? width - PADDING.x - this.typesetter.width(line) * FONT_SIZE : PADDING.x;
        this.typesetter.draw(doc, line, FONT_SIZE, x + indent, top + PADDING.y + index * LINE_HEIGHT);
      }
      x += width;
    }
    doc.y = top + height;
  }
}

function cellText(content: Content): string {
  return typeof content === 'string' ? content : content.text;
}

function maxLineCount(cells: Cell[]): number {
  return Math.max(...cells.map((cell) => cell.lines.length));
}
