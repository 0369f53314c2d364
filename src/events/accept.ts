// Turns an event as it was written into the row that is stored.

import { formatTenant } from '../api/host-id.ts';
import { dependsOnZone, parseTime, type TimeInput } from '../api/time.ts';
import { validate } from '../api/validate.ts';
import { type BusError, invalidField, tooLarge } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { prependMembers, removeMembers } from '../json/edit.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import type { JsonItem } from '../json/items.ts';
import { formatPath, parseExact } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { type Statement, statementOf } from './facts.ts';
import { checkListeners, listenersOf, withoutListeners } from './listeners.ts';
import type { OpenedEvent } from './opened.ts';
import { eventSchema } from './schema.ts';

export const MAX_EVENT_BYTES = 2 ** 20;
const MAX_AHEAD_MS = 30 * 60 * 1000;

export type Origin = Pick<Statement, 'sourceId' | 'imported'>;

/** The columns of its row. */
export interface EventRow extends Origin {
  tenantId: string;
  eventId: string;
  type: string;
  instanceId: string;
  definitionId: string;
  taskId: string | null;
  occurredAt: Date;
  /** The parts of the instance that it carries, as bits. */
  carries: number;
  /** The bus supplied these, so they would differ if it were published again. */
  idSupplied?: true;
  timeSupplied?: true;
  listeners: string | null;
  traceparent?: string;
}

export interface AcceptedEvent {
  row: EventRow;
  body: string;
  /** The JSON of what it says of its approval. */
  fact: string;
  /** Kept so that dispatch need not parse it again. */
  parsed?: Pick<OpenedEvent, 'value' | 'listeners' | 'parsedBytes'> & { statement: Statement };
}

export interface AcceptOptions extends Origin {
  cipher: Cipher;
  timeZone: string;
  /** `timeZone` is only this machine's, since none was set. */
  isZoneGuessed: boolean;
  maxListeners?: number;
  /** The tenant of an event that names this one, or none. */
  tenantOf(named: string | null | undefined): string;
  /** For an event from `zenith_bus.publish`, which was stored before it was validated and so has its id and time. */
  storedAs?: { eventId: string; occurredAt: Date };
}

export function listenersAad(event: { tenantId: string; eventId: string }): string {
  return aadFor('events.listeners', `${event.tenantId} ${event.eventId}`);
}

export function acceptEvent({ source, path, parse }: JsonItem, options: AcceptOptions): AcceptedEvent {
  if (Buffer.byteLength(source) > MAX_EVENT_BYTES) throw eventTooLarge(path);
  const value = parse();
  if (!isRecord(value)) {
    throw invalidField(path.length ? `[${path}]` : '', text('an event must be a JSON object', '事件须为 JSON 对象'));
  }
  const event = validate(eventSchema, value, path);

  const { sourceId, imported } = options;
  if (imported) checkImportable(event, path);
  const tenantId = options.tenantOf(event.tenantId);
  const eventId = event.eventId ?? options.storedAs?.eventId ?? crypto.randomUUID();
  const occurredAt =
    (event.occurredAt && parseTime(event.occurredAt, options.timeZone)) || (options.storedAs?.occurredAt ?? new Date());
  if (event.occurredAt && options.isZoneGuessed) checkZone(event.occurredAt, occurredAt, options.timeZone, path);
  checkListeners(event.instance, [...path, 'instance'], options.maxListeners);
  const listeners = listenersOf(event.instance);

  const row: EventRow = {
    tenantId,
    eventId,
    type: event.type,
    instanceId: event.instanceId,
    definitionId: event.definitionId,
    taskId: 'task' in event ? event.task.id : null,
    occurredAt,
    carries: 0,
    sourceId,
    imported,
    idSupplied: !event.eventId || undefined,
    timeSupplied: !event.occurredAt || undefined,
    listeners: listeners ? options.cipher.sealJson(listeners, listenersAad({ tenantId, eventId })) : null,
  };
  const stripped = withoutListeners(source);
  const given = stripped === source ? value : (parseExact(stripped) as typeof value);
  const defaults = { eventId, occurredAt: occurredAt.toISOString(), tenantId: formatTenant(tenantId) };
  // A source's body stays as its engine wrote it.
  const body = addDefaults(stripped, given, sourceId ? { eventId, occurredAt: defaults.occurredAt } : defaults);
  const statement = statementOf(event, given, body.length, options.timeZone);
  statement.timeSupplied = row.timeSupplied;
  if (sourceId || imported) Object.assign(statement, { sourceId, imported });
  row.carries = statement.instance?.carries ?? 0;
  const parsed = { value: given, listeners, statement, parsedBytes: estimateParsedBytes(source) };
  return { row, body, fact: JSON.stringify(statement), parsed };
}

/** Without its id, an import that is run again would double an event. Without its time, history would be wrong. */
export function checkImportable(event: { eventId?: unknown; occurredAt?: unknown }, path: number[] = []): void {
  const missing = (['eventId', 'occurredAt'] as const).find((field) => !event[field]);
  if (missing) throw invalidField(formatPath([...path, missing]), text('is required in an import', '导入时必填'));
}

/** Nothing has happened in the future, so such a time shows that the engine's zone is not this machine's. */
function checkZone(given: TimeInput, time: Date, zone: string, path: number[]): void {
  if (time.getTime() <= Date.now() + MAX_AHEAD_MS || !dependsOnZone(given)) return;
  throw invalidField(
    formatPath([...path, 'occurredAt']),
    text(
      `has no offset, and in this machine's zone (${zone}) it is in the future. Set ZENITH_TIMEZONE (timeZone) to the engine's zone`,
      `没有时区偏移，按本机时区（${zone}）是未来的时间。请将 ZENITH_TIMEZONE（timeZone）设为流程引擎的时区`,
    ),
  );
}

/** Adds the defaults that `given` lacks, both to `given` and to its source text, and gives that text. */
function addDefaults(source: string, given: Record<string, unknown>, defaults: Record<string, unknown>): string {
  const missing: Record<string, unknown> = {};
  const nulls: string[] = [];
  for (const key in defaults) {
    if (given[key] != null || given[key] === defaults[key]) continue;
    missing[key] = defaults[key];
    if (given[key] === null) nulls.push(key);
  }
  const rest = nulls.length
    ? removeMembers(source, (path) => path.length === 1 && nulls.includes(path[0] ?? ''))
    : source;
  Object.assign(given, missing);
  return prependMembers(rest, missing);
}

export function eventTooLarge(path: number[] = []): BusError {
  const where = path.length ? `[${path}]: ` : '';
  return tooLarge(
    text(
      `${where}An event may be at most 1 MiB. Send files as links.`,
      `${where}单个事件不能超过 1 MiB，附件请改用链接。`,
    ),
  );
}
