// Renders a message as the text and HTML parts of an email. Mail readers drop style sheets, so styles are inline.
import { html } from 'hono/html';
import { oneLine } from '../../base/text.ts';
import { formatFact, type Message, OPEN_LINK } from '../message.ts';

const LINE_LENGTH = 1_000;
const BLUE = '#0958d9';

export async function buildMailBody(message: Message): Promise<{ text: string; html: string }> {
  const { locale, link, content, items = [] } = message;
  const title = oneLine(message.title, LINE_LENGTH);
  const facts = message.facts.map(([label, value]): [string, string] => [label, oneLine(value, LINE_LENGTH)]);
  const lines = [
    ...(content ? [content] : []),
    ...facts.map((fact) => formatFact(fact, locale)),
    ...items.map((item) => [`- ${item.title}`, item.detail, item.link].filter(Boolean).join('\n  ')),
  ];

  const factRows = facts.map(
    ([label, value]) => html`<tr>
<td style="padding:4px 16px 4px 0;color:#595959;white-space:nowrap;vertical-align:top">${label}</td>
<td style="padding:4px 0;word-break:break-word">${value}</td></tr>`,
  );
  const itemRows = items.map(
    (item) => html`<p style="margin:0;padding:12px 0;border-top:1px solid #e8e8e8">
${item.link ? html`<a href="${item.link}" style="color:${BLUE}">${item.title}</a>` : item.title}
<br><span style="color:#595959;font-size:14px">${item.detail}</span></p>`,
  );
  const page = html`<!doctype html>
<html lang="${locale}"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"></head>
<body style="margin:0;padding:16px;background:#f5f5f5;color:#1f1f1f;font:16px/1.6 -apple-system,'Segoe UI','PingFang SC','Microsoft YaHei',sans-serif">
<div style="max-width:560px;margin:0 auto;padding:24px;background:#fff;border-radius:8px;word-break:break-word">
<h1 style="margin:0 0 16px;font-size:20px;line-height:1.4">${title}</h1>
${content && html`<p style="margin:0 0 8px">${content.split('\n').map((line) => html`${line}<br>`)}</p>`}
${facts.length > 0 && html`<table role="presentation" style="border-collapse:collapse;font-size:16px">${factRows}</table>`}
${itemRows}
${link && html`<p style="margin:24px 0 0"><a href="${link}" style="display:inline-block;padding:10px 28px;border-radius:6px;background:${BLUE};color:#fff;text-decoration:none">${OPEN_LINK[locale]}</a></p>`}
</div></body></html>`;
  return { text: [title, '', ...lines, ...(link ? ['', link] : [])].join('\n'), html: String(await page) };
}
