// Renders a sheet as a PDF. This file runs on its own thread, so that a long sheet does not delay deliveries.

import { buffer } from 'node:stream/consumers';
import { parentPort, workerData } from 'node:worker_threads';
import PDFDocument from 'pdfkit';
import QRCode from 'qrcode';
import { oneLine } from '../base/text.ts';
import { MAX_PAGES, TOO_MANY_PAGES } from './limits.ts';
import { Pictures } from './pictures.ts';
import type { Sheet } from './sheet.ts';
import { INK, TablePainter } from './table-painter.ts';
import { Typesetter } from './typeset.ts';

const QR_SIZE = 72;
const STAMP_COLOURS = { approved: '#1a7f37', rejected: '#cf222e' };

const sheet = workerData as Sheet;
const [typesetter, pictures] = [new Typesetter(), new Pictures()];

function newDocument(): PDFKit.PDFDocument {
  // pdfkit's layout cache is off, because it would keep every word of the sheet in memory.
  const options = { size: 'A4', margins: { top: 48, left: 48, right: 48, bottom: 60 }, fontLayoutCache: false };
  return new PDFDocument({
    ...options,
    lang: sheet.locale,
    info: { Title: oneLine(sheet.title), Creator: 'zenith-bus' },
  });
}

// Each footer shows the number of pages. A first pass counts them, so that the second need not keep pages in memory.
let doc = newDocument();
let painter = new TablePainter(doc, typesetter, pictures, false);
const { left, width } = painter;

/** `align` places the line between the margins: 0 is left, 0.5 is centred and 1 is right. */
function drawLine(line: string, size: number, y: number, align = 0, colour = INK.text): void {
  typesetter.draw(doc.fillColor(colour), line, size, left + (width - typesetter.width(line) * size) * align, y);
}

function drawQrCode(x: number, y: number): void {
  const { modules } = QRCode.create(sheet.verifyUrl, { errorCorrectionLevel: 'M' });
  const unit = QR_SIZE / modules.size;
  for (const [index, dark] of modules.data.entries()) {
    if (dark) doc.rect(x + (index % modules.size) * unit, y + Math.floor(index / modules.size) * unit, unit, unit);
  }
  doc.fill('black').link(x, y, QR_SIZE, QR_SIZE, sheet.verifyUrl);
  const hintAt = x + (QR_SIZE - typesetter.width(sheet.verifyHint) * 7.5) / 2;
  typesetter.draw(doc.fillColor(INK.faint), sheet.verifyHint, 7.5, hintAt, y + QR_SIZE + 6);
}

function drawStamp(x: number, y: number): void {
  const { approved, label } = sheet.result;
  const colour = approved ? STAMP_COLOURS.approved : STAMP_COLOURS.rejected;
  doc
    .lineWidth(1.5)
    .roundedRect(x, y, typesetter.width(label) * 13 + 20, 28, 3)
    .stroke(colour);
  typesetter.draw(doc.fillColor(colour), label, 13, x + 10, y + 4);
}

function drawTop(): void {
  const top = doc.y;
  const lines = typesetter.wrap(oneLine(sheet.heading, 60), 20, width - 2 * (QR_SIZE + 20)).slice(0, 3);
  for (const [index, line] of lines.entries()) drawLine(line, 20, top + 36 - 14 * lines.length + 28 * index, 0.5);
  drawStamp(left, top + 22);
  drawQrCode(left + width - QR_SIZE, top);
  doc.y = top + QR_SIZE + 28;
}

function drawHeading(content: string, size: number, spaceAbove: number): void {
  painter.ensureRoom(100);
  let y = doc.y + spaceAbove;
  for (const line of typesetter.wrap(oneLine(content, 120), size, width)) {
    drawLine(line, size, y);
    y += size * 1.5;
  }
  doc.y = y + 4;
}

function drawFooter(page: number, pageCount: number): void {
  const [y, top] = [doc.page.height - 42, doc.y];
  drawLine(typesetter.printable(oneLine(sheet.number, 40)), 8, y, 0, INK.faint);
  drawLine(
    sheet.locale === 'en' ? `Page ${page} of ${pageCount}` : `第 ${page} 页 / 共 ${pageCount} 页`,
    8,
    y,
    1,
    INK.faint,
  );
  doc.y = top;
}

/** Returns the number of pages. */
function drawPages(onPage: (page: number) => void): number {
  let pages = 1;
  onPage(pages);
  doc.on('pageAdded', () => {
    pages += 1;
    onPage(pages);
  });
  drawTop();
  painter.draw(sheet.summary);
  for (const { heading, tables } of sheet.sections) {
    drawHeading(heading, 12, 18);
    for (const [index, table] of tables.entries()) {
      if (table.caption) drawHeading(table.caption, 10, index > 0 ? 10 : 0);
      else if (index > 0) doc.y += 10;
      painter.draw(table);
    }
  }
  return pages;
}

const pageCount = drawPages((page) => {
  if (page > MAX_PAGES) throw Object.assign(new Error(), { code: TOO_MANY_PAGES });
});
doc = newDocument();
painter = new TablePainter(doc, typesetter, pictures, true);
drawPages((page) => drawFooter(page, pageCount));
doc.end();
parentPort?.postMessage(await buffer(doc));
