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

/** Calls the webhooks on a node of the instance's snapshot: once, with no job, no record and no retry. */
export function nodeListenerSubscriber(http: HttpClient): Subscriber {
  async function call(listener: NodeListener, body: string): Promise<void> {
    const url = new URL(validate(httpUrl, listener.url, ['url']));
    const given = Object.entries(listener.headers ?? {}).filter(([name]) => name.toLowerCase() !== 'content-type');
    const headers = validate(headerMap, Object.fromEntries(given), ['headers']);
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
    // Only the origin, since a hook's path can be its secret.
    if (outcome.kind !== 'delivered') throw new Error(`${url.origin}: ${outcome.errorMessage}`);
  }

  return {
    name: 'node-listeners',
    wants: (event) => event.listeners !== undefined && event.type in LISTENER_EVENTS,
    calls(event) {
      const listenerEvent = LISTENER_EVENTS[event.type];
      const nodeKey = 'task' in event.event ? event.event.task.nodeKey : undefined;
      const listeners = event.listeners?.find((node) => node.nodeKey === nodeKey)?.listeners ?? [];
      const body = bodyOf(event, { listenerEvent, nodeKey });
      const fired = listeners.filter(({ events }) => listenerEvent && events.includes(listenerEvent));
      const isInDoubt = event.sameKeysBefore !== null;
      return fired.map((listener) => {
        const ownBytes = JSON.stringify(listener).length;
        return {
          waitingBytes: ownBytes + body.length / fired.length,
          runningBytes: ownBytes + body.length,
          // With no job, there is nothing to park for a person.
          run: () => (isInDoubt ? Promise.reject(new Error(MAY_HAVE_BEEN_CALLED)) : call(listener, body)),
        };
      });
    },
  };
}

function bodyOf({ value, type: eventType }: DispatchedEvent, listener: object): string {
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
