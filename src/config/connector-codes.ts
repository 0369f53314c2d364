// Where the API has `connectorId: 7`, a file has `connector: erp`, or for the platform's, `connector: {platform: erp}`.
import { z } from 'zod';
import { NO_TENANT } from '../api/caller.ts';
import { name } from '../api/fields.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { isRecord } from '../json/raw.ts';
import type { Entry } from './kinds.ts';

export const ID_FIELD = /^(?:c|emailC|smsC|chatC)onnectorId$/;

/** Converts the path of an API error, which says `connectorId`, to the file's, which says `connector`. */
export function toFilePath(path: string): string {
  return path.replace(/(onnector)Id$/, '$1');
}

const code = z.union([name, z.int().transform(String)]);
export const connectorReference = z.union([code, z.strictObject({ platform: code })]);

interface ConnectorKey {
  id: number;
  tenantId: string;
  code: string;
}

type Replace = (field: string, value: unknown, path: string) => [string, unknown];

/** Applies `replace` to each field of an entry and of its actions. */
function replaceFields(entry: Entry, replace: Replace, prefix = ''): Entry {
  const fields = Object.entries(entry).map(([field, value]) => {
    if (field !== 'actions' || !Array.isArray(value)) return replace(field, value, prefix + field);
    return [field, value.map((each, at) => (isRecord(each) ? replaceFields(each, replace, `actions[${at}].`) : each))];
  });
  return Object.fromEntries(fields);
}

export class ConnectorCodes {
  readonly #byId = new Map<unknown, ConnectorKey>();
  readonly #byCode = new Map<string, ConnectorKey>();

  /** Reads the connectors that these tenants may use. */
  static async read(db: Queryable, tenantIds: string[]): Promise<ConnectorCodes> {
    const codes = new ConnectorCodes();
    const rows = await db.query<ConnectorKey>(
      sql`select id, tenant_id, code from zenith_bus.connectors where shared or tenant_id = any (${tenantIds})`,
    );
    for (const row of rows) {
      codes.#byId.set(row.id, row);
      codes.#byCode.set(JSON.stringify([row.tenantId, row.code]), row);
    }
    return codes;
  }

  toFile(tenantId: string, fields: Entry): Entry {
    return replaceFields(fields, (field, id) => {
      if (!ID_FIELD.test(field)) return [field, id];
      const connector = this.#byId.get(id);
      const reference = connector?.tenantId === tenantId ? connector.code : connector && { platform: connector.code };
      return [field.slice(0, -2), id && reference];
    });
  }

  fromFile(tenantId: string, entry: Entry): Entry {
    return replaceFields(entry, (field, value, path) => {
      if (ID_FIELD.test(field)) {
        const fileField = field.slice(0, -2);
        throw invalidField(
          path,
          text(`write ${fileField}, with the connector's code`, `请改用 ${fileField}，填写连接器的编码`),
          'id_in_file',
        );
      }
      if (!ID_FIELD.test(`${field}Id`)) return [field, value];
      return [`${field}Id`, value === null ? null : this.#find(tenantId, value, path)];
    });
  }

  #find(tenantId: string, written: unknown, path: string): number {
    const reference = connectorReference.safeParse(written).data;
    const key = typeof reference === 'object' ? [NO_TENANT, reference.platform] : [tenantId, reference];
    const connector = this.#byCode.get(JSON.stringify(key));
    if (connector) return connector.id;
    const reason = text(
      'no connector has this code. One that the platform shares is written {platform: code}',
      '没有此编码的连接器。平台共享的连接器应写作 {platform: 编码}',
    );
    throw invalidField(path, reason);
  }
}
