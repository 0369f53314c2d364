// The public page that a sheet's QR code leads to.

import { html } from 'hono/html';
import type { Entry } from '../approvals/history.ts';
import { formatTime, SHEET_LABELS, statusLabel } from '../approvals/wording/labels.ts';
import { type Locale, text } from '../base/text.ts';
import type { StoredSheet } from './store.ts';

const PAGE_TEXTS = {
  found: text('This approval sheet is on file', '审批单存证记录'),
  superseded: text('This approval sheet is superseded', '该审批单已被取代（已失效）'),
  reversed: text('This approval no longer stands', '该审批结果已失效'),
  later: text('Since then', '此后状态'),
  current: text('Superseded by the sheet decided', '已被取代，新审批单的完成时间'),
  missing: text('No approval sheet has this code', '未找到对应的审批单存证'),
  how: text(
    'A PDF is the original if its SHA-256 is the one shown here.',
    '若 PDF 文件的 SHA-256 与此处一致，即为未经修改的原件。',
  ),
};

export async function renderVerificationPage(
  sheet: StoredSheet | undefined,
  current: StoredSheet | undefined,
  reversal: Entry | undefined,
  locale: Locale,
  zone: string,
): Promise<string> {
  const heading =
    PAGE_TEXTS[sheet ? (sheet.superseded ? 'superseded' : reversal ? 'reversed' : 'found') : 'missing'][locale];
  const facts = sheet && [
    ...(sheet.superseded && current ? [[PAGE_TEXTS.current[locale], formatTime(current.decidedAt, zone)]] : []),
    ...(reversal
      ? [[PAGE_TEXTS.later[locale], `${statusLabel(reversal.action, locale)} · ${formatTime(reversal.at, zone)}`]]
      : []),
    [SHEET_LABELS.title[locale], sheet.title],
    [SHEET_LABELS.number[locale], sheet.serialNo || `#${sheet.instanceId}`],
    [SHEET_LABELS.result[locale], statusLabel(sheet.result, locale)],
    [SHEET_LABELS.decidedAt[locale], formatTime(sheet.decidedAt, zone)],
    [SHEET_LABELS.archivedAt[locale], formatTime(sheet.createdAt, zone)],
    ['SHA-256', sheet.sha256],
  ];
  const page = await html`<!doctype html>
<html lang="${locale}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${heading}</title>
<style>
  body { font: 16px/1.6 system-ui, sans-serif; max-width: 36em; margin: 2em auto; padding: 0 1em; color: #1f2329 }
  h1 { font-size: 1.3em } dt, p { color: #646a73; font-size: .9em } dd { margin: 0 0 1em; overflow-wrap: anywhere }
</style>
<h1>${heading}</h1>
${facts && html`<dl>${facts.map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl><p>${PAGE_TEXTS.how[locale]}</p>`}
</html>`;
  return page.toString();
}
