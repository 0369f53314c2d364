// The JSON Schema of a configuration file. The build writes that of the built-in types to dist/config.schema.json.

import { z } from 'zod';
import { mapValues } from '../base/collections.ts';
import { listShapes } from '../connectors/description.ts';
import type { ConnectorType } from '../connectors/destination.ts';
import { ConnectorTypes } from '../connectors/types.ts';
import { isRecord } from '../json/raw.ts';
import { connectorReference, ID_FIELD } from './connector-codes.ts';
import { KINDS, type Kind } from './kinds.ts';

type Schema = Record<string, unknown>;

function toDraft7(type: z.ZodType): Schema {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(type, {
    io: 'input',
    target: 'draft-7',
    unrepresentable: 'any',
    metadata: z.registry(),
  });
  return schema;
}

/** Rewrites an API schema for a file, which names connectors by their codes and has no `tenantId`. */
function toFileSchema(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(toFileSchema);
  if (!isRecord(schema)) return schema;
  const inner = mapValues(schema, toFileSchema);
  if (!isRecord(inner.properties)) return inner;
  const toFileField = (field: string): string => (ID_FIELD.test(field) ? field.slice(0, -2) : field);
  const properties = Object.entries(inner.properties)
    .filter(([field]) => field !== 'tenantId')
    .map(([field, each]) => [
      toFileField(field),
      ID_FIELD.test(field) ? toDraft7(connectorReference.nullable()) : each,
    ]);
  return {
    ...inner,
    properties: Object.fromEntries(properties),
    required: (inner.required as string[] | undefined)?.map(toFileField),
  };
}

function buildKindSchema({ key, schema, isSingle }: Kind, types: ConnectorType[]): unknown {
  const writable = Object.entries(schema.shape as Record<string, z.ZodType>).filter(
    ([, field]) => !field.meta()?.readOnly,
  );
  const entry = z.strictObject(Object.fromEntries(writable));
  if (isSingle) return toFileSchema(toDraft7(entry));
  const listed = entry.extend({ code: z.union([z.string(), z.int()]) });
  if (key !== 'connectors') return toFileSchema(toDraft7(z.array(listed)));
  const ofEachType = types.flatMap((type) =>
    listShapes(type).map(({ config, credentials }) =>
      listed.omit({ tenantId: true }).extend({
        type: z.literal(type.name),
        config: z.strictObject(config.shape).optional(),
        // A credential may be a reference, or be left out to keep the stored one.
        credentials: z
          .strictObject(mapValues(credentials.shape, () => z.union([z.string(), z.number()]).nullish()))
          .nullish(),
      }),
    ),
  );
  return toDraft7(z.array(z.union(ofEachType)));
}

export function editorSchema(types = new ConnectorTypes().all): Schema {
  const lists = Object.fromEntries(KINDS.map(({ key }) => [key, { $ref: `#/definitions/${key}` }]));
  const section = { type: 'object', additionalProperties: false, properties: lists };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'zenith-bus configuration',
    ...section,
    properties: { ...lists, tenants: { type: 'object', additionalProperties: section } },
    definitions: Object.fromEntries(KINDS.map((kind) => [kind.key, buildKindSchema(kind, types)])),
  };
}
