// A reconciliation as a spreadsheet shows it.
import { type Locale, type Text, text } from '../../base/text.ts';
import { RawJson } from '../../json/raw.ts';
import { decimalToJson, parseDecimal } from '../../templates/decimal.ts';
import type { Cell, Column } from '../file.ts';
import type { Row } from './rows.ts';
import { type ArrivalState, arrivalState } from './states.ts';
import type { TotalsView } from './totals.ts';

const STATE_NAMES: Record<ArrivalState, Text> = {
  delivered: text('Delivered', '已送达'),
  waiting: text('Waiting', '等待中'),
  unconfirmed: text('Unconfirmed', '结果待确认'),
  failed: text('Failed', '失败'),
  neverSent: text('Never sent', '从未发送'),
};
const IMPORTED = text('Yes', '是');

/** Digits that begin with a zero, or are as many as a phone number's, name something and are no amount. */
const LOOKS_LIKE_AN_ID = /^\s*(0\d+|\+?\d{11,})\s*$/;

export function listColumns(fields: string[], hasTenants: boolean): Column[] {
  return [
    { title: text('Serial number', '单号'), width: 22 },
    { title: text('Title', '标题'), width: 34 },
    ...fields.map((field): Column => ({ title: text(field, field), width: 24, kind: 'amount' })),
    { title: text('State', '状态'), width: 13 },
    { title: text('Occurred at', '发生时间'), width: 20, kind: 'time' },
    { title: text('Arrived at', '送达时间'), width: 20, kind: 'time' },
    { title: text('Imported', '导入'), width: 9 },
    { title: text('Event type', '事件类型'), width: 19 },
    { title: text('Instance id', '实例 ID'), width: 22 },
    { title: text('Event id', '事件 ID'), width: 38 },
    ...(hasTenants ? [{ title: text('Tenant', '租户'), width: 12 }] : []),
  ];
}

export function listCells(row: Row, fields: string[], hasTenants: boolean, locale: Locale): Cell[] {
  return [
    row.serialNo,
    row.title,
    ...fields.map((field) => showValue(row.fields[field])),
    STATE_NAMES[row.state][locale],
    row.occurredAt,
    row.arrivedAt,
    row.imported ? IMPORTED[locale] : null,
    row.eventType,
    row.instanceId,
    row.eventId,
    ...(hasTenants ? [row.tenantId] : []),
  ];
}

/** Forms often hold an amount as text, and a spreadsheet's sum would leave that out. */
function showValue(value: unknown): Cell {
  if (value === null) return null;
  const isId = typeof value === 'string' && (LOOKS_LIKE_AN_ID.test(value) || /e/i.test(value));
  const number = isId ? undefined : parseDecimal(value);
  return number ? decimalToJson(number) : value instanceof RawJson ? value : String(value);
}

/** Totals are lines of text, so that summing a column does not count them again. */
export function describeTotals(totals: TotalsView): Text[] {
  return arrivalState.options.map((state) => {
    const { count, sums, notSummed } = totals[state];
    const amounts = Object.entries(sums).map(([field, sum]) => {
      const left = notSummed[field];
      return text(
        `; ${field} ${sum}${left ? ` (${left} with no number)` : ''}`,
        `；${field} 合计 ${sum}${left ? `（${left} 条无数值）` : ''}`,
      );
    });
    const [name, listed] = [
      STATE_NAMES[state],
      (locale: Locale): string => amounts.map((each) => each[locale]).join(''),
    ];
    return text(`${name.en}: ${count}${listed('en')}`, `${name['zh-CN']}：${count} 条${listed('zh-CN')}`);
  });
}
