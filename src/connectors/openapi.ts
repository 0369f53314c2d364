// Describes connectors for the OpenAPI document: one schema for each type, with its config and credentials.
import { z } from 'zod';
import { COMPONENTS, documentAs, nameSchemas, pascalCase } from '../api/components.ts';
import { mapValues } from '../base/collections.ts';
import { listShapes } from './description.ts';
import type { ConnectorType } from './destination.ts';
import { connectorChange, connectorView, newConnector } from './schema.ts';

interface Described {
  view: typeof connectorView;
  create: typeof newConnector;
  change: typeof connectorChange;
}

/** Always returns a new schema, because types that share their settings each need their own name. */
function anyOf(schemas: z.ZodObject[]): z.ZodType {
  const strict = schemas.map((schema) => z.strictObject(schema.shape));
  return strict.length > 1 ? z.union(strict) : (strict[0] as z.ZodType);
}

function optionalIfEmpty(schema: z.ZodType): z.ZodType {
  return schema.safeParse({}).success ? schema.optional() : schema;
}

function describeType(
  type: ConnectorType,
): Record<'view' | 'create' | 'configChange' | 'credentialsChange', z.ZodType> {
  const [name, shapes] = [pascalCase(type.name), listShapes(type)];
  const config = anyOf(shapes.map((shape) => shape.config));
  const credentials = anyOf(shapes.map((shape) => shape.credentials));
  // A change may hold any of the fields. A null credential keeps the stored one.
  const configChange = anyOf(shapes.map((shape) => shape.config.partial()));
  const credentialsChange = anyOf(
    shapes.map((shape) => z.object(mapValues(shape.credentials.shape, () => z.string().nullish()))),
  );
  // A reply's config is described by the input schema, because a client can send it back unchanged.
  const view = connectorView.extend({ type: z.literal(type.name), config: documentAs(z.object({}), config, 'input') });
  const create = newConnector.extend({
    type: z.literal(type.name),
    config: optionalIfEmpty(config),
    credentials: optionalIfEmpty(credentials),
  });
  nameSchemas({
    [`${name}Config`]: config,
    [`${name}Credentials`]: credentials,
    [`${name}ConfigChange`]: configChange,
    [`${name}CredentialsChange`]: credentialsChange,
    [`${name}Connector`]: view,
    [`New${name}Connector`]: create,
  });
  return { view, create, configChange, credentialsChange };
}

/** Gives copies of the connector's schemas, since another bus in this process may have other types. */
export function describeConnectors(types: ConnectorType[]): Described {
  const described = types.map(describeType);
  const byType = (part: 'view' | 'create', prefix = ''): z.ZodType => {
    const mapping = Object.fromEntries(
      types.map(({ name }) => [name, `${COMPONENTS}${prefix}${pascalCase(name)}Connector`]),
    );
    return z.xor(described.map((each) => each[part])).meta({ discriminator: { propertyName: 'type', mapping } });
  };
  // A change need not name the type, so this union has no discriminator.
  const change = connectorChange.extend({
    type: z.enum(types.map(({ name }) => name)).optional(),
    config: z.union(described.map((each) => each.configChange)).optional(),
    credentials: z.union(described.map((each) => each.credentialsChange)).nullish(),
  });
  return {
    view: documentAs(connectorView.extend({}), byType('view')),
    create: documentAs(newConnector.extend({}), byType('create', 'New')),
    change: documentAs(connectorChange.extend({}), change),
  };
}
