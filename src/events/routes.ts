import { z } from 'zod';
import { namedResourceRoutes } from '../access/resource-routes.ts';
import { flag, storedText } from '../api/fields.ts';
import { toJsonSchema } from '../api/openapi.ts';
import { pageOf, tenantQuery } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import type { Database } from '../db/database.ts';
import {
  definitionChange,
  definitionQuery,
  definitionResource,
  definitionView,
  listDefinitions,
} from './definitions.ts';
import { MAX_PUBLISH_BYTES, MAX_PUBLISH_EVENTS, type Publisher } from './publish.ts';
import { sampleEvent } from './samples.ts';
import { eventSchema, eventType, schemaOf } from './schema.ts';
import { EVENT_TYPES } from './types.ts';
import { eventDetail, eventQuery, eventView, getEvent, listEvents } from './views.ts';

export const publishedReply = z.object({ events: z.array(z.object({ eventId: z.string(), duplicate: z.boolean() })) });

export function eventRoutes(db: Database, publisher: Publisher, zone: string): Route[] {
  const definition = namedResourceRoutes(db, definitionResource, {
    path: '/api/workflows/definitions',
    parameter: 'id',
    access: { view: 'workflow:definition:view', edit: 'workflow:definition:edit' },
    change: definitionChange,
    view: definitionView,
  });
  return [
    route({
      method: 'POST',
      path: '/api/workflows/events',
      name: 'publishEvents',
      summary: 'Publish one event or an array, all or nothing',
      access: 'workflow:event:publish',
      query: z.object({ import: flag.optional().describe('Store past events, which cause no delivery or message') }),
      body: z.union([eventSchema, z.array(eventSchema).max(MAX_PUBLISH_EVENTS)]),
      rawBodyBytes: MAX_PUBLISH_BYTES,
      reply: publishedReply,
      headers: z.object({ traceparent: z.string().optional() }),
      handle: ({ caller, source, request, query }) =>
        publisher.publish(caller, source, request.headers.get('traceparent'), { imported: query.import || undefined }),
    }),
    route({
      method: 'GET',
      path: '/api/workflows/events',
      name: 'listEvents',
      summary: 'Search events',
      access: 'workflow:event:view',
      query: eventQuery,
      reply: pageOf(eventView),
      handle: ({ caller, query }) => listEvents(db, caller, query, zone),
    }),
    route({
      method: 'GET',
      path: '/api/workflows/events/{eventId}',
      name: 'getEvent',
      summary: 'An event, with every job that it caused',
      access: 'workflow:event:view',
      params: z.object({ eventId: storedText(256) }),
      query: tenantQuery,
      reply: eventDetail,
      handle: ({ caller, params, query }) => getEvent(db, caller, params.eventId, query.tenantId),
    }),
    route({
      method: 'GET',
      path: '/api/workflows/event-types',
      name: 'listEventTypes',
      summary: 'Each event type, with its JSON Schema and a sample',
      access: 'authenticated',
      reply: z.array(z.object({ type: eventType, schema: z.unknown(), sample: z.unknown() })),
      handle: async () =>
        EVENT_TYPES.map((type) => ({ type, schema: toJsonSchema(schemaOf(type), 'input'), sample: sampleEvent(type) })),
    }),
    route({
      method: 'GET',
      path: '/api/workflows/definitions',
      name: 'listDefinitions',
      summary: 'List the definitions that are stored or have been seen',
      access: 'workflow:definition:view',
      query: definitionQuery,
      reply: pageOf(definitionView),
      handle: ({ caller, query }) => listDefinitions(db, caller, query),
    }),
    definition.get,
    definition.save,
  ];
}
