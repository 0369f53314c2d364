// Describes connectors for the OpenAPI document: one schema for each type, with its config and credentials.
import { z } from 'zod';
import { COMPONENTS, documentAs, nameSchemas, pascalCase } from '../api/components.ts';
import { mapValues } from '../base/collections.ts';
import type { SettingsShape } from './destination.ts';
import { connectorChange, connectorView, newConnector } from './schema.ts';
import { CONNECTOR_TYPE_NAMES, getConnectorType } from './types.ts';

function listSettingsShapes(type: string): SettingsShape[] {
  const { shapes, settings } = getConnectorType({ type });
  const input: unknown = settings instanceof z.ZodPipe ? settings.in : settings;
  return shapes ?? [(input as { shape: SettingsShape }).shape];
}

/** Always returns a new schema, because types that share their settings each need their own name. */
function anyOf(schemas: z.ZodObject[]): z.ZodType {
  const [first, ...others] = schemas.map((schema) => z.strictObject(schema.shape));
  return first && others.length === 0 ? first : z.union([first as z.ZodType, ...others]);
}

function optionalIfEmpty(schema: z.ZodType): z.ZodType {
  return schema.safeParse({}).success ? schema.optional() : schema;
}

function unionByType(name: (type: string) => string, buildVariant: (type: string) => z.ZodType): z.ZodType {
  const variants = Object.fromEntries(CONNECTOR_TYPE_NAMES.map((type) => [name(type), buildVariant(type)]));
  nameSchemas(variants);
  const mapping = Object.fromEntries(CONNECTOR_TYPE_NAMES.map((type) => [type, COMPONENTS + name(type)]));
  return z.xor(Object.values(variants)).meta({ discriminator: { propertyName: 'type', mapping } });
}

export function describeConnectors(): void {
  const settings = Object.fromEntries(
    CONNECTOR_TYPE_NAMES.map((type) => {
      const [name, shapes] = [pascalCase(type), listSettingsShapes(type)];
      const config = anyOf(shapes.map((shape) => shape.config));
      const credentials = anyOf(shapes.map((shape) => shape.credentials));
      // A change may hold any of the fields. A null credential keeps the stored one.
      const configChange = anyOf(shapes.map((shape) => z.object(shape.config.shape).partial()));
      const credentialsChange = anyOf(
        shapes.map((shape) => z.object(mapValues(shape.credentials.shape, () => z.string().nullish()))),
      );
      nameSchemas({
        [`${name}Config`]: config,
        [`${name}Credentials`]: credentials,
        [`${name}ConfigChange`]: configChange,
        [`${name}CredentialsChange`]: credentialsChange,
      });
      return [type, { config, credentials, configChange, credentialsChange }];
    }),
  );
  const settingsFor = (type: string) => settings[type] as (typeof settings)[string];

  // A reply's config is described by the input schema, because a client can send it back unchanged.
  const viewVariant = (type: string): z.ZodType =>
    connectorView.extend({
      type: z.literal(type),
      config: documentAs(z.object({}), settingsFor(type).config, 'input'),
    });
  const createVariant = (type: string): z.ZodType =>
    newConnector.extend({
      type: z.literal(type),
      config: optionalIfEmpty(settingsFor(type).config),
      credentials: optionalIfEmpty(settingsFor(type).credentials),
    });
  documentAs(
    connectorView,
    unionByType((type) => `${pascalCase(type)}Connector`, viewVariant),
  );
  documentAs(
    newConnector,
    unionByType((type) => `New${pascalCase(type)}Connector`, createVariant),
  );
  // A change need not name the type, so this union has no discriminator.
  documentAs(
    connectorChange,
    connectorChange.extend({
      config: z.union(Object.values(settings).map((each) => each.configChange)).optional(),
      credentials: z.union(Object.values(settings).map((each) => each.credentialsChange)).nullish(),
    }),
  );
}
