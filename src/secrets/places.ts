/** Every column that holds sealed values, with the SQL that identifies its row. */
export const SEALED_COLUMNS = {
  'encryption_check.sealed': 'id',
  'events.listeners': "tenant_id || ' ' || event_id",
  'instances.listeners': 'to_json(tenant_id) || instance_id',
  'subscriptions.secret': 'id',
  'subscriptions.previous_secret': 'id',
  'subscriptions.headers': 'id',
  'subscriptions.urls': 'id',
  'connectors.credentials': 'id',
  'automations.headers': 'id',
  'automations.urls': 'id',
  'automation_chains.headers': 'event_seq',
  'automation_chains.urls': 'event_seq',
} as const;
export type SealedColumn = keyof typeof SEALED_COLUMNS;

/** What a sealed value is bound to. This is part of the stored format. */
export function placeOf(column: SealedColumn, rowId: string | number): string {
  return `${column}:${rowId}`;
}
