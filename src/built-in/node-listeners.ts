import { validate } from '../api/validate.ts';
import type { DispatchedEvent } from '../events/dispatched.ts';
import type { NodeListener } from '../events/schema.ts';
import type { EventType } from '../events/types.ts';
import { stringifyExact } from '../json/raw.ts';
import { headerMap, httpUrl } from '../outbound/fields.ts';
import type { HttpClient } from '../outbound/http.ts';
import { withTraceparent } from '../outbound/traceparent.ts';
import type { Subscriber } from './subscriber.ts';

export const LISTENER_DEADLINE_MS = 8_000;

const MAY_HAVE_BEEN_CALLED = 'not called, since it may have been called after the backup that was restored';

const LISTENER_EVENTS: Partial<Record<EventType, NodeListener['events'][number]>> = {
  'task.created': 'onCreate',
  'task.approved': 'onApprove',
  'task.rejected': 'onReject',
};

/**
 * Calls the listeners that the instance's snapshot lists for a node. Each is called once, with no job, record or retry.
 */
export function nodeListenerSubscriber(http: HttpClient): Subscriber {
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

  return {
    name: 'node-listeners',
    wants: (event) => event.listeners !== undefined && event.type in LISTENER_EVENTS,
    calls(event) {
      const listenerEvent = LISTENER_EVENTS[event.type];
      const nodeKey = 'task' in event.event ? event.event.task.nodeKey : undefined;
      const listeners = event.listeners?.find((node) => node.nodeKey === nodeKey)?.listeners ?? [];
      const body = buildBody(event, { listenerEvent, nodeKey });
      const matching = listeners.filter(({ events }) => listenerEvent && events.includes(listenerEvent));
      const isInDoubt = event.sameKeysBefore !== null;
      return matching.map((listener) => {
        const listenerBytes = JSON.stringify(listener).length;
        return {
          waitingBytes: listenerBytes + body.length / matching.length,
          runningBytes: listenerBytes + body.length,
          // A listener has no job to park, so a call that may already have been made is logged and dropped.
          run: () => (isInDoubt ? Promise.reject(new Error(MAY_HAVE_BEEN_CALLED)) : callListener(listener, body)),
        };
      });
    },
  };
}

function buildBody({ value, type: eventType }: DispatchedEvent, listener: object): string {
  const { eventId, occurredAt, instanceId, definitionId, task, actor = null, comment = null } = value;
  return stringifyExact({
    eventId,
    eventType,
    ...listener,
    occurredAt,
    instanceId,
    definitionId,
    task,
    actor,
    comment,
  });
}
