// The schemas that have a name in the OpenAPI document, from which a generated client names its types.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';

export type JsonSchema = z.core.JSONSchema.BaseSchema;
type Io = 'input' | 'output';

export const COMPONENTS = '#/components/schemas/';

// Names are kept out of zod's global registry, which the host's program shares.
const names = new WeakMap<z.core.$ZodType, string>();
const documentedAs = new WeakMap<z.core.$ZodType, { schema: z.ZodType; io?: Io }>();

/** Each key is the name of a component. */
export function nameSchemas(schemas: Record<string, z.ZodType>): void {
  for (const [name, schema] of Object.entries(schemas)) names.set(schema, name);
}

/** Makes the document show `documented` in place of a schema that leaves part of its checking to later code. */
export function documentAs<Schema extends z.ZodType>(schema: Schema, documented: z.ZodType, io?: Io): Schema {
  documentedAs.set(schema, { schema: documented, io });
  return schema;
}

/** `send-now` and `sendNow` both give `SendNow`. */
export function pascalCase(name: string): string {
  return name.replace(/(?:^|[-._])(\w)/g, (_match, letter: string) => letter.toUpperCase());
}

class MetadataWithNames extends z.core.$ZodRegistry<z.GlobalMeta> {
  override get(schema: z.core.$ZodType): z.GlobalMeta {
    return { ...z.globalRegistry.get(schema), ...(names.has(schema) && { id: names.get(schema) }) };
  }
}

/** Collects the named schemas of one document. */
export class Components {
  readonly schemas: Record<string, JsonSchema> = {};

  /** Converts `schema` to JSON Schema, with a reference for each named part. */
  describe(schema: z.ZodType, io: Io): JsonSchema {
    // The schema is wrapped in an array so that it becomes a reference too, if it has a name.
    const converted = z.toJSONSchema(z.array(schema), {
      io,
      unrepresentable: 'any',
      metadata: new MetadataWithNames(),
      override: ({ zodSchema, jsonSchema }) => {
        const documented = documentedAs.get(zodSchema);
        if (!documented) return;
        for (const keyword of Object.keys(jsonSchema)) if (keyword !== 'id') delete jsonSchema[keyword];
        Object.assign(jsonSchema, this.describe(documented.schema, documented.io ?? io));
      },
    });
    const { items, $defs = {} } = JSON.parse(JSON.stringify(converted).replaceAll('"#/$defs/', `"${COMPONENTS}`));
    for (const [name, definition] of Object.entries<JsonSchema>($defs)) {
      this.schemas[name] ??= definition;
      if (!isDeepStrictEqual(this.schemas[name], definition)) {
        throw new Error(`${name} names two schemas, or one that differs between a request and a reply`);
      }
    }
    return items;
  }
}
