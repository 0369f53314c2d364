import { validate } from '../api/validate.ts';
import type { Call, DispatchedEvent, Subscriber } from '../approvals/subscriber.ts';
import { LARGE_BYTES } from '../base/event-loop.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { isOfInstance } from '../events/opened.ts';
import type { NodeListener } from '../events/schema.ts';
import type { EventType } from '../events/types.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { headerMap, httpUrl } from '../outbound/fields.ts';
import type { HttpClient } from '../outbound/http.ts';
import { withTraceparent } from '../outbound/traceparent.ts';

export const LISTENER_DEADLINE_MS = 8_000;
const MAX_EARLIER_EVENTS = 100;

const MAY_HAVE_BEEN_CALLED = 'not called, since it may have been called after the backup that was restored';

const LISTENER_EVENTS: Partial<Record<EventType, NodeListener['events'][number]>> = {
  'task.created': 'onCreate',
  'task.approved': 'onApprove',
  'task.rejected': 'onReject',
};

/**
 * Calls the listeners that the instance's snapshot lists for a node. Each is called once, with no job, record or retry.
 */
export function nodeListenerSubscriber(db: Queryable, http: HttpClient): Subscriber {
  async function callListener(listener: NodeListener, body: string): Promise<void> {
    const url = new URL(validate(httpUrl, listener.url, ['url']));
    const customHeaders = Object.entries(listener.headers ?? {}).filter(
      ([name]) => name.toLowerCase() !== 'content-type',
    );
    const headers = validate(headerMap, Object.fromEntries(customHeaders), ['headers']);
    const request =
      listener.method === 'GET'
        ? { method: 'GET', headers }
        : { method: 'POST', headers: { ...headers, 'Content-Type': 'application/json' }, body };
    const outcome = await http.send({
      ...request,
      headers: withTraceparent(request.headers, headers),
      url,
      secrets: Object.values(headers),
      timeoutMs: LISTENER_DEADLINE_MS,
    });
    // The error names only the origin, because a listener's path can be a secret.
    if (outcome.kind !== 'delivered') throw new Error(`${url.origin}: ${outcome.errorMessage}`);
  }

  function callsOf(
    { listeners: byNode, sameKeysBefore }: Pick<DispatchedEvent, 'listeners' | 'sameKeysBefore'>,
    value: Record<string, unknown>,
  ): Call[] {
    const listenerEvent = LISTENER_EVENTS[value.type as EventType];
    if (!byNode || !listenerEvent) return [];
    const { nodeKey } = value.task as { nodeKey: string };
    const listeners = byNode.find((node) => node.nodeKey === nodeKey)?.listeners ?? [];
    const body = buildBody(value, { listenerEvent, nodeKey });
    const matching = listeners.filter(({ events }) => events.includes(listenerEvent));
    return matching.map((listener) => {
      const listenerBytes = JSON.stringify(listener).length;
      return {
        waitingBytes: listenerBytes + body.length / matching.length,
        runningBytes: listenerBytes + body.length,
        // A listener has no job to park, so a call that may already have been made is logged and dropped.
        run: () => (sameKeysBefore ? Promise.reject(new Error(MAY_HAVE_BEEN_CALLED)) : callListener(listener, body)),
      };
    });
  }

  /** For the task events that came before their instance, and so before its listeners. */
  function callsOfEarlier({ tenantId, instanceId, seq, listeners, sameKeysBefore }: DispatchedEvent): Call {
    const run = async (): Promise<unknown> => {
      const earlier = await db.query<{ body: string }>(sql`
        select body from zenith_bus.events
        where ${isOfInstance({ tenantId, instanceId })} and seq < ${seq} and type = any (${Object.keys(LISTENER_EVENTS)})
          and not imported and octet_length(body) <= ${LARGE_BYTES} order by seq limit ${MAX_EARLIER_EVENTS}`);
      const calls = earlier.flatMap(({ body }) =>
        callsOf({ listeners, sameKeysBefore }, parseExact(body) as Record<string, unknown>),
      );
      return Promise.all(calls.slice(0, MAX_EARLIER_EVENTS).map((call) => call.run()));
    };
    return { waitingBytes: JSON.stringify(listeners).length, runningBytes: 0, run };
  }

  return {
    name: 'node-listeners',
    calls: (event) => (event.bringsFirstListeners ? [callsOfEarlier(event)] : callsOf(event, event.value)),
  };
}

function buildBody(value: Record<string, unknown>, listener: object): string {
  const { eventId, occurredAt, instanceId, definitionId, task, actor = null, comment = null } = value;
  return stringifyExact({
    eventId,
    eventType: value.type,
    ...listener,
    occurredAt,
    instanceId,
    definitionId,
    task,
    actor,
    comment,
  });
}
