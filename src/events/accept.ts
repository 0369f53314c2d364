// Turns an event as it was written into the row that is stored.
import { formatTenant } from '../api/host-id.ts';
import { parseTime } from '../api/time.ts';
import { validate } from '../api/validate.ts';
import { type BusError, invalidField, tooLarge } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { prependMembers, removeMembers } from '../json/edit.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import type { JsonItem } from '../json/items.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { checkListeners, listenersOf, withoutListeners } from './listeners.ts';
import { type CheckedEvent, eventSchema } from './schema.ts';

export const MAX_EVENT_BYTES = 2 ** 20;

/** The columns of its row. */
export interface EventRow {
  tenantId: string;
  eventId: string;
  type: string;
  instanceId: string;
  definitionId: string;
  taskId: string | null;
  occurredAt: Date;
  hasInstance: boolean;
  /** The bus supplied these, so they would differ if it were published again. */
  idSupplied?: true;
  timeSupplied?: true;
  listeners: string | null;
  traceparent?: string;
}

export interface AcceptedEvent {
  row: EventRow;
  body: string;
  /** Kept so that dispatch need not parse it again. */
  parsed?: { value: Record<string, unknown>; event: CheckedEvent; parsedBytes: number };
}

export interface AcceptOptions {
  cipher: Cipher;
  timeZone: string;
  /** The tenant of an event that names this one, or none. */
  tenantOf(named: string | null | undefined): string;
  /** For an event from `zenith_bus.publish`, which was stored before it was validated and so has its id and time. */
  storedAs?: { eventId: string; occurredAt: Date; predatesLimits: boolean };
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

  const tenantId = options.tenantOf(event.tenantId);
  const eventId = event.eventId ?? options.storedAs?.eventId ?? crypto.randomUUID();
  const occurredAt =
    (event.occurredAt && parseTime(event.occurredAt, options.timeZone)) || (options.storedAs?.occurredAt ?? new Date());
  if (!options.storedAs?.predatesLimits) checkListeners(event.instance, [...path, 'instance']);
  const listeners = listenersOf(event.instance);

  const row: EventRow = {
    tenantId,
    eventId,
    type: event.type,
    instanceId: event.instanceId,
    definitionId: event.definitionId,
    taskId: 'task' in event ? event.task.id : null,
    occurredAt,
    hasInstance: Boolean(event.instance),
    idSupplied: !event.eventId || undefined,
    timeSupplied: !event.occurredAt || undefined,
    listeners: listeners ? options.cipher.sealJson(listeners, listenersAad({ tenantId, eventId })) : null,
  };
  const stripped = withoutListeners(source);
  const given = stripped === source ? value : (parseExact(stripped) as typeof value);
  const defaults = { eventId, occurredAt: occurredAt.toISOString(), tenantId: formatTenant(tenantId) };
  const body = addDefaults(stripped, given, defaults);
  return { row, body, parsed: { value: given, event, parsedBytes: estimateParsedBytes(source) } };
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
