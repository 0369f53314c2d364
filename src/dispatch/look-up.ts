// Asks the host about instances that the bus has never seen.
import { showHostId } from '../api/host-id.ts';
import { validate } from '../api/validate.ts';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Queryable } from '../db/database.ts';
import { type DispatchedEvent, instanceKey } from '../events/dispatched.ts';
import { instanceJsonOf, readInstances } from '../events/instances.ts';
import { listenersOf } from '../events/listeners.ts';
import { instanceSchema } from '../events/schema.ts';
import type { HostPort } from '../host/host.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';

const LOOK_UP_MS = 2_000;

/**
 * Gives the first event of each such instance the host's answer, as if it had carried that.
 * Call outside a transaction.
 */
export async function lookUpInstances(
  db: Queryable,
  host: HostPort,
  events: DispatchedEvent[],
  log: Log,
): Promise<void> {
  if (!host.offers('getInstance')) return;
  const firsts = new Map(events.toReversed().map((event) => [instanceKey(event), event]));
  const bare = [...firsts.values()].filter((event) => !event.instance);
  if (bare.length === 0) return;
  const known = await readInstances(db, bare);
  await Promise.all(
    bare
      .filter((event) => !known.has(instanceKey(event)))
      .map((event) =>
        lookUp(host, event).catch((error) =>
          log.warn({ instanceId: event.instanceId, error: messageOf(error) }, 'The host gave no instance'),
        ),
      ),
  );
}

async function lookUp(host: HostPort, event: DispatchedEvent): Promise<void> {
  const { outcome, reply } = await host.call({
    operation: 'getInstance',
    input: { instanceId: showHostId(event.instanceId) },
    tenantId: event.tenantId,
    operationKey: crypto.randomUUID(),
    timeoutMs: LOOK_UP_MS,
  });
  if (outcome.errorCode === 'host_not_offered') return;
  if (outcome.kind !== 'delivered') throw new Error(outcome.errorMessage);
  if (!isRecord(reply)) return;
  if ('title' in reply) throw new Error('getInstance must answer {instance}, not the instance itself');
  if (!reply.instance) return;

  // Through JSON, so that a function's answer is read just as a published one would be.
  const value = parseExact(stringifyExact(reply.instance));
  const instance = validate(instanceSchema, value, ['instance']);
  Object.assign(event, { instance, instanceJson: instanceJsonOf(value), listeners: listenersOf(instance) });
  event.event.instance = instance;
}
