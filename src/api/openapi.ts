import { z } from 'zod';
import { unique } from '../base/collections.ts';
import { VERSION } from '../base/package.ts';
import { Components, type JsonSchema } from './components.ts';
import { failureReply, type Route, successReply } from './route.ts';

/** A request that the bus makes. */
export interface Webhook {
  name: string;
  summary: string;
  description: string;
  headers: z.ZodObject;
  body: z.ZodType;
}

const WEBHOOK_TAG = 'webhooks';
const FILE = { schema: { type: 'string', format: 'binary' } };

const ACCESS_DESCRIPTIONS: Partial<Record<Route['access'], string>> = {
  public: 'Needs no credentials.',
  authenticated: 'Needs any valid key or token.',
  user: 'Needs the token of a user.',
  platform: 'Needs a platform key or token.',
  admin: 'Needs a platform key or token with every permission.',
};

/** Converts a schema to JSON Schema that has no reference to a component. */
export function toJsonSchema(schema: z.ZodType, io: 'input' | 'output'): JsonSchema {
  const { $schema: _dialect, ...jsonContent } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return jsonContent;
}

export function openApiDocument(routes: Route[], webhooks: Record<string, Webhook>): object {
  const components = new Components();
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: describeRoute(route, components) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'zenith-bus', version: VERSION },
    // The URL is relative to this document, so it is right under any path prefix.
    servers: [{ url: '..' }],
    security: [{ bearer: [] }],
    tags: unique([...routes.map(getTag), WEBHOOK_TAG]).map((name) => ({ name })),
    paths,
    webhooks: Object.fromEntries(
      Object.entries(webhooks).map(([key, webhook]) => [key, { post: describeWebhook(webhook, components) }]),
    ),
    components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } }, schemas: components.schemas },
  };
}

/** A route's tag is the first segment of its path after the prefixes that many routes share. */
function getTag({ path }: Route): string {
  return path.replace(/^\/(api\/)?(workflows\/)?(engine\/|event-subscriptions\/(?=deliveries))?([^/]+).*/, '$4');
}

function describeRoute(route: Route, components: Components): object {
  const { access, produces, mayProduce = [] } = route;
  const content = describeRequestBody(route, components);
  return {
    operationId: route.name,
    tags: [getTag(route)],
    summary: route.summary,
    description: `${route.summary}. ${ACCESS_DESCRIPTIONS[access] ?? `Needs the permission \`${access}\`.`}`,
    'x-access': access,
    ...(access === 'public' && { security: [] }),
    parameters: [
      ...describeParameters(route.params, 'path', components),
      ...describeParameters(route.query, 'query', components),
      ...describeParameters(route.headers, 'header', components),
    ],
    ...(content && { requestBody: { required: true, content } }),
    responses: {
      ...(route.redirects && { 303: { description: 'The next page' } }),
      200: route.redirects
        ? undefined
        : {
            description: 'Success',
            content: produces
              ? { [produces]: FILE }
              : {
                  ...jsonContent(components.describe(successReply(route.reply), 'output')),
                  ...Object.fromEntries(mayProduce.map((type) => [type, FILE])),
                },
          },
      default: {
        description: 'Failure',
        // A route that returns HTML may also return its "not found" as HTML.
        content: {
          ...jsonContent(components.describe(failureReply, 'output')),
          ...(produces === 'text/html' && { [produces]: FILE }),
        },
      },
    },
  };
}

function describeRequestBody({ body, consumes, rawBodyBytes }: Route, components: Components): object | undefined {
  if (consumes) return { [consumes]: FILE };
  if (body) return jsonContent(components.describe(body, 'input'));
  return rawBodyBytes ? { '*/*': FILE } : undefined;
}

function describeWebhook({ name, summary, description, headers, body }: Webhook, components: Components): object {
  return {
    operationId: name,
    tags: [WEBHOOK_TAG],
    summary,
    description,
    security: [],
    parameters: describeParameters(headers, 'header', components),
    requestBody: { required: true, content: jsonContent(components.describe(body, 'input')) },
    responses: { '2XX': { description: 'Delivered' } },
  };
}

function describeParameters(
  fields: z.ZodObject | undefined,
  where: 'path' | 'query' | 'header',
  components: Components,
): object[] {
  const { properties = {}, required = [] } = fields ? components.describe(fields, 'input') : {};
  return Object.entries(properties as Record<string, JsonSchema>).map(([name, { description, ...schema }]) => ({
    name,
    in: where,
    description,
    required: where === 'path' || required.includes(name),
    schema,
  }));
}

function jsonContent(schema: object): object {
  return { 'application/json': { schema } };
}
