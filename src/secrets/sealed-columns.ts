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
  'sources.credentials': 'id',
  'automations.headers': 'id',
  'automations.urls': 'id',
  'automation_chains.headers': 'event_seq',
  'automation_chains.urls': 'event_seq',
} as const;
export type SealedColumn = keyof typeof SEALED_COLUMNS;

/** The additional authenticated data that binds a sealed value to its column and row. This is part of the stored format. */
export function aadFor(column: SealedColumn, rowId: string | number): string {
  return `${column}:${rowId}`;
}
