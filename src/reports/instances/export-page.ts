// Renders an export's index.html: the sections of a sheet for the whole history, and a list of the files.
import { html } from 'hono/html';
import type { History } from '../../approvals/read-history.ts';
import { formatTime, SHEET_LABELS, statusLabel } from '../../approvals/wording/labels.ts';
import { text } from '../../base/text.ts';
import type { Cell, Table } from '../../sheets/form-tables.ts';
import { buildSheetSections, type SheetTextOptions } from '../../sheets/sections.ts';
import type { InstanceDetail } from './views.ts';

const WORDS = {
  status: text('Status', '状态'),
  exportedAt: text('Exported', '导出时间'),
  files: text('Files', '文件说明'),
  superseded: text('superseded', '已被取代'),
};

const FILES = {
  'history.json': text('The instance and its history', '实例及其审批记录'),
  'events/': text(
    'Each stored event, byte for byte as it is delivered without a template',
    '仍保存的每个事件；未使用模板时，与投递内容逐字节一致',
  ),
  'sent/': text(
    'Each body that a template made, by the ids of its job and attempt',
    '由模板生成的实际请求体，以作业 ID 和尝试 ID 命名',
  ),
  'deliveries.json': text('What the events caused, with attempts and repairs', '事件引发的投递，含每次尝试和人工处理'),
  'notifications.json': text('Who was told, and if not, why', '通知了谁，以及未通知的原因'),
  SHA256SUMS: text(
    'The hash of every other file. Check with: sha256sum -c SHA256SUMS',
    '其余文件的哈希，可用 sha256sum -c SHA256SUMS 校验',
  ),
};

export function sheetFileName({ version }: { version: number }): string {
  return `sheets/${version}.pdf`;
}

export async function renderExportPage(
  instance: InstanceDetail,
  history: History,
  wording: SheetTextOptions,
): Promise<string> {
  const { locale, zone } = wording;
  const title = instance.title ?? `#${instance.id}`;
  const summary = [
    [SHEET_LABELS.number[locale], instance.serialNo || `#${instance.id}`],
    [SHEET_LABELS.initiator[locale], instance.initiatorName ?? instance.initiatorId ?? ''],
    [WORDS.status[locale], statusLabel(instance.status ?? '', locale)],
    [WORDS.exportedAt[locale], formatTime(new Date(), zone)],
  ];
  const sheets = instance.sheets.map((sheet) => {
    const details = [SHEET_LABELS.sheet[locale], statusLabel(sheet.result, locale), formatTime(sheet.decidedAt, zone)];
    return [sheetFileName(sheet), [...details, ...(sheet.superseded ? [WORDS.superseded[locale]] : [])].join(' · ')];
  });
  const files = [...sheets, ...Object.entries(FILES).map(([name, description]) => [name, description[locale]])];
  const sections = [
    ...buildSheetSections(history, wording),
    { heading: WORDS.files[locale], tables: [{ rows: files }] },
  ];

  const page = await html`<!doctype html>
<html lang="${locale}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>${title}</title>
<style>
  body { font: 15px/1.6 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; color: #1f2329 }
  table { border-collapse: collapse; width: 100%; margin: .6em 0 } caption { text-align: left } img { max-height: 3cm; max-width: 100% }
  th, td { border: 1px solid #9aa0a6; padding: .3em .5em; text-align: left; white-space: pre-wrap; overflow-wrap: anywhere }
  th { background: #f2f3f5; font-weight: normal; min-width: 2.5em } th[scope=row] { width: 11em } h2 { font-size: 1.15em }
</style>
<h1>${title}</h1>
${renderTable({ rows: summary })}
${sections.map(({ heading, tables }) => html`<h2>${heading}</h2>${tables.map(renderTable)}`)}
</html>`;
  return page.toString();
}

function renderTable({ caption, header, rows }: Table): unknown {
  const renderCell = (cell: Cell, column: number): unknown => {
    if (typeof cell !== 'string')
      return html`<td><img alt="${cell.text}" src="data:image/png;base64,${cell.base64}"></td>`;
    return !header && column === 0 ? html`<th scope="row">${cell}</th>` : html`<td>${cell}</td>`;
  };
  return html`<table>${caption && html`<caption>${caption}</caption>`}
${header && html`<tr>${header.map((name) => html`<th>${name}</th>`)}</tr>`}
${rows.map((row) => html`<tr>${row.map(renderCell)}</tr>\n`)}</table>`;
}
