import { NO_TENANT } from '../api/caller.ts';
import { indexBy } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { type Sql, sql } from '../db/sql.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';

/** What a connector can be used for. */
export const CONNECTOR_KINDS = ['http', 'broker', 'email', 'sms', 'bot', 'chatApp'] as const;
export type ConnectorKind = (typeof CONNECTOR_KINDS)[number];

export interface ConnectorRow {
  id: number;
  tenantId: string;
  name: string;
  code: string;
  type: string;
  /** Its type's, kept here for processes that lack the type. */
  kind: ConnectorKind;
  /** With the values of `headers` and `query` masked. */
  config: Record<string, unknown>;
  credentials: string | null;
  hasCredentials: boolean;
  certExpiresAt: Date | null;
  cardsValidFrom: Date | null;
  shared: boolean;
  status: 'enabled' | 'disabled';
  timeoutMs: number;
  rateLimitEnabled: boolean;
  rateLimitWindowSec: number;
  rateLimitMax: number;
  circuitBreakerEnabled: boolean;
  failureThreshold: number;
  cooldownSec: number;
  createdAt: Date;
  version: string;
  updatedAt: Date;
}

/** What is sealed in `connectors.credentials`. */
export interface ConnectorSecrets {
  credentials: Record<string, string>;
  config: Record<string, Record<string, string>>;
}

/** A connector with its secrets opened, ready to send. */
export interface Connector<Config = unknown, Credentials = unknown> {
  id: number;
  tenantId: string;
  type: string;
  timeoutMs: number;
  config: Config;
  credentials: Credentials;
}

/** Configuration that sends through a connector, and would break if the connector were deleted. */
export interface ConnectorUser {
  kind: string;
  name: string;
  tenantId: string;
  url?: string;
  /** The user has its own headers or query values, which are sent to whichever server the connector names. */
  hasSecrets?: boolean;
}

export type FindConnectorUsers = (db: Queryable, connectorId: number) => Promise<ConnectorUser[]>;

export function connectorGate(id: number): string {
  return `connector:${id}`;
}

/** `connectorGate`, as an SQL expression. */
export function connectorGateSql(id: Sql): Sql {
  return sql`('connector:' || ${id})`;
}

export const CALLBACK_PATH = '/api/workflows/connectors/{id}/callback';

export function credentialsAad(id: number): string {
  return aadFor('connectors.credentials', id);
}

export function isUsableBy(row: Pick<ConnectorRow, 'tenantId' | 'shared'>, tenantId: string): boolean {
  return row.tenantId === tenantId || (row.tenantId === NO_TENANT && row.shared);
}

/** Returns undefined if the credentials cannot be decrypted. */
export function openConnector(row: ConnectorRow, cipher: Cipher): Connector | undefined {
  const secrets = cipher.openJson<ConnectorSecrets>(row.credentials, credentialsAad(row.id));
  return secrets && { ...row, config: { ...row.config, ...secrets.config }, credentials: secrets.credentials };
}

export function connectorDeletedOutcome(): Outcome {
  return failure('permanent', 'connector_deleted', 'Not sent: the connector has been deleted');
}

export async function readConnectors(db: Queryable, ids: (number | null)[]): Promise<Map<number, ConnectorRow>> {
  const wanted = ids.filter((id) => id !== null);
  if (wanted.length === 0) return new Map();
  const rows = await db.query<ConnectorRow>(sql`select * from zenith_bus.connectors where id = any (${wanted})`);
  return indexBy(rows, (row) => row.id);
}

/**
 * Reads the connector that `field` refers to in something that a tenant is saving. Throws a 400 unless the tenant may
 * use the connector and it is of one of these kinds.
 */
export async function readReferencedConnector(
  db: Queryable,
  tenantId: string,
  id: number | null | undefined,
  kinds: ConnectorKind[],
  field = 'connectorId',
): Promise<ConnectorRow | undefined> {
  if (!id) return undefined;
  const row = (await readConnectors(db, [id])).get(id);
  if (!row || !isUsableBy(row, tenantId)) throw invalidField(field, text('no such connector', '连接器不存在'));
  // Whoever may choose a URL and a body could otherwise act in the engine, under the source's account.
  const [source] = await db.query(
    sql`select from zenith_bus.sources where connector_id = ${id} and deleted_at is null`,
  );
  if (source)
    throw invalidField(
      field,
      text("is a source's, and only sources may use it", '该连接器属于事件源，只有事件源可以使用'),
    );
  if (kinds.includes(row.kind)) return row;
  throw invalidField(
    field,
    text(
      `must be a connector of kind ${kinds.join(' or ')}, not ${row.kind}`,
      `只能使用 ${kinds.join('、')} 类的连接器，而不是 ${row.kind}`,
    ),
  );
}

/** A user name is left out, since errors that name the account help, and it is often an ordinary word. */
export function secretsOf(credentials: unknown): string[] {
  const { username: _username, ...secrets } = credentials as Record<string, string>;
  return Object.values(secrets);
}
