// The route to which an engine posts its events. It is public, so nothing is parsed or stored before it is verified.

import { z } from 'zod';
import { byId } from '../api/fields.ts';
import { type Route, route } from '../api/route.ts';
import { conflict, notFound } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import type { Publisher } from '../events/publish.ts';
import { publishedReply } from '../events/routes.ts';
import { SIGNATURE_HEADER } from '../outbound/signature.ts';
import type { HealthNotes } from './health.ts';
import type { OpenSources } from './open.ts';
import { SOURCES_PATH } from './schema.ts';
import { callerOf } from './sync.ts';

const DISABLED = text('The source is disabled.', '事件源已停用。');

export function eventsRoute(sources: OpenSources, health: HealthNotes, publisher: Publisher): Route {
  return route({
    method: 'POST',
    path: `${SOURCES_PATH}/{id}/events`,
    name: 'receiveSourceEvent',
    summary: "Take one event from a source's engine, which has signed it",
    access: 'public',
    params: byId,
    headers: z.object({ [SIGNATURE_HEADER]: z.string().optional() }),
    body: z.record(z.string(), z.unknown()),
    rawBodyBytes: MAX_EVENT_BYTES,
    reply: publishedReply,
    async handle({ params: { id: sourceId }, source: body, request: { headers } }) {
      const source = await sources.get(sourceId);
      if (!source?.engine.receive) throw notFound(text('source', '事件源'));
      const { row, engine, timeZone } = source;
      return health.watch(sourceId, 'hearing', async () => {
        const isEvent = engine.receive?.(body, headers);
        if (!row.enabled) throw conflict('source_disabled', DISABLED);
        if (!isEvent) return { events: [] };
        return publisher.publish(callerOf(row), body, headers.get('traceparent'), { sourceId, timeZone });
      });
    },
  });
}
