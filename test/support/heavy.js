// Valid input that is far heavier than usual.
import { approval } from './approval.js';

export const times = (count, make) => Array.from({ length: count }, (_item, index) => make(index));

/** The JSON that takes most memory for its size: `[{},{},…]`. */
export const emptyRows = (bytes) => Array.from({ length: Math.floor(bytes / 3) }, () => ({}));

/** An approval whose form is about this size. */
export const largeApproval = (bytes, fields) =>
  approval({ formData: { amount: 25_800, rows: emptyRows(bytes) }, ...fields });

export function listenersTo(url, count) {
  const nodeListeners = Array.from({ length: count }, () => ({ type: 'webhook', url, events: ['onCreate'] }));
  return [{ data: { key: 'finance', nodeListeners } }];
}

/** A rule whose one webhook names a form field this often. */
export function repeatingRule(url, field, times) {
  const bodyTemplate = { text: `{{formData.${field}}}`.repeat(times) };
  return {
    name: 'rule',
    definitionId: 'purchase',
    trigger: 'approved',
    actions: [{ type: 'webhook', url, bodyTemplate }],
  };
}

/** The SQL that copies an unsigned subscription, which is quicker than the API. */
export function copiesOfSubscription(id, count) {
  return `
    with made as (
      insert into zenith_bus.subscriptions
      select copy.* from zenith_bus.subscriptions original, generate_series(1, ${count}) n, jsonb_populate_record(
        original, jsonb_build_object('id', nextval('zenith_bus.subscriptions_id_seq') + 0 * n, 'code', gen_random_uuid())) copy
      where original.id = ${id} returning id
    )
    insert into zenith_bus.gates
    select copy.* from zenith_bus.gates original, made,
      jsonb_populate_record(original, jsonb_build_object('key', 'subscription:' || made.id)) copy
    where original.key = 'subscription:${id}'`;
}

/** The SQL that files an event of this size as 0.1.0's `zenith_bus.publish` did, which had no limit. */
export function oversizedEvent(tenantId, eventId, bytes, more = '') {
  return `
    with filed as (
      insert into zenith_bus.events (tenant_id, event_id, type, instance_id, definition_id, occurred_at, unchecked)
      values ('${tenantId}', '${eventId}', 'task.approved', '${eventId}', '1', now(),
        '{"rows":[' || repeat('{},', ${Math.floor(bytes / 3)}) || '{}]${more}}')
      returning seq
    )
    insert into zenith_bus.job_queue (job_type, gate, idempotency_key, event_seq, tenant_id, payload)
    select 'event_dispatch', 'event_dispatch', 'dispatch', seq, '${tenantId}', '${bytes}' from filed`;
}
