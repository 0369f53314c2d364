// Keeps each source's engine open for as long as the source and its connector are unchanged.

import { LRUCache } from 'lru-cache';
import { BusError } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { readConnectors } from '../connectors/connector.ts';
import type { EndpointClient } from '../connectors/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { type Sql, sql } from '../db/sql.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { EngineApi } from './engine-api.ts';
import type { SourceRow } from './schema.ts';
import type { Abilities, Engine } from './type.ts';
import type { SourceTypes } from './types.ts';

const UNREADABLE = text(
  "The source's credentials cannot be decrypted. Save them again.",
  '事件源的凭据无法解密，请重新保存。',
);

export interface OpenedSource extends Abilities {
  row: SourceRow;
  engine: Engine;
}

type VersionedRow = SourceRow & { connectorVersion?: string };

export function credentialsAad(id: number): string {
  return aadFor('sources.credentials', id);
}

export function openCredentials(row: SourceRow, cipher: Cipher): Record<string, string> | undefined {
  return cipher.openJson(row.credentials, credentialsAad(row.id));
}

export class OpenSources {
  readonly #opened = new LRUCache<number, OpenedSource & { versions: string }>({ max: 2_000 });

  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly endpoints: EndpointClient,
    readonly types: SourceTypes,
  ) {}

  /** Undefined if it has been deleted. */
  async get(id: number): Promise<OpenedSource | undefined> {
    const [row] = await this.readRows(sql`id = ${id}`);
    return row && this.use(row);
  }

  readRows(condition: Sql): Promise<VersionedRow[]> {
    return this.db.query(sql`
      select *, (select version from zenith_bus.connectors where id = connector_id) as connector_version
      from zenith_bus.sources where deleted_at is null and ${condition}`);
  }

  async use(row: VersionedRow): Promise<OpenedSource> {
    const [cached, versions] = [this.#opened.get(row.id), `${row.version} ${row.connectorVersion}`];
    if (cached?.versions === versions) return cached;
    const opened = { ...(await this.open(row)), versions };
    this.#opened.set(row.id, opened);
    return opened;
  }

  /** For one use, perhaps with settings that are not saved. */
  async open(row: SourceRow): Promise<OpenedSource> {
    const [type, credentials] = [this.types.of(row), openCredentials(row, this.cipher)];
    const [connector] = (await readConnectors(this.db, [row.connectorId])).values();
    if (!credentials || !connector) throw new BusError(503, 'credentials_unreadable', UNREADABLE);
    const { id, config } = row;
    const engine = type.open({ id, config, credentials }, new EngineApi(this.endpoints, connector));
    return { ...type.abilities(config, credentials), row, engine };
  }
}
