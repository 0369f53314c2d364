import { readXlsx } from 'hucre/xlsx';
import { expect, it } from 'vitest';
import { text } from '../../src/base/text.ts';
import { sendFile } from '../../src/reports/file.ts';

function write(format, cells, more = {}) {
  const file = {
    name: 'report',
    title: text('Report', '报表'),
    columns: cells.map(() => ({ title: text('Cell', '单元格'), width: 10 })),
    rows: [[cells]],
    range: {},
    findRemovedUntil: async () => null,
    ...more,
  };
  return sendFile(file, format, 'en', 'UTC');
}
const readCells = async (cells) => (await readXlsx(await write('xlsx', cells).arrayBuffer())).sheets[0].rows[1];

it('keeps in xlsx a text that looks like an escape, or that XML forbids', async () => {
  const cells = ['PO_x0041_7', 'a\uffffb', 'a\0b', ' a '];
  expect(await readCells(cells)).toEqual(cells);
});

it('writes a time that a spreadsheet cannot show as text', async () => {
  expect(await readCells([new Date('0001-01-01T00:00:00Z')])).toEqual(['0001-01-01 00:00:00']);
});

it('keeps in CSV a text that a spreadsheet would read as an amount or a date', async () => {
  const cells = ['(1)', '￥007', '００７', '2026年3月'];
  expect((await write('csv', cells).text()).split('\r\n')[1]).toBe(cells.map((cell) => `${cell}\t`).join());
});

it('tells of what retention removed while the rows were read', async () => {
  let removedUntil = null;
  function* listRows() {
    yield [['first']];
    removedUntil = new Date('2026-03-10T12:00:00Z');
  }
  const file = write('csv', [''], { rows: listRows(), findRemovedUntil: async () => removedUntil });
  expect(await file.text()).toContain('until 2026-03-10 12:00:00');
});
