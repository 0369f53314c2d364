// Asks the host about instances that the bus has never seen.
import { showHostId } from '../api/host-id.ts';
import { validate } from '../api/validate.ts';
import { indexBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import type { Log } from '../base/log.ts';
import type { Database } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { instanceKey, type OpenedEvent } from '../events/dispatched.ts';
import { applyToInstances, findKnownInstances } from '../events/instances.ts';
import { checkListeners, listenersOf } from '../events/listeners.ts';
import { instanceSchema } from '../events/schema.ts';
import type { HostPort } from '../host/host.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';

const LOOK_UP_MS = 2_000;

export interface LookUpDeps {
  db: Database;
  cipher: Cipher;
  host: HostPort;
  log: Log;
}

/** For the first event of each such instance, gives the same event as if it had carried the host's answer. */
export async function lookUpInstances(
  { db, cipher, host, log }: LookUpDeps,
  events: OpenedEvent[],
): Promise<Map<OpenedEvent, OpenedEvent>> {
  const answered = new Map<OpenedEvent, OpenedEvent>();
  if (!host.offers('getInstance')) return answered;
  const firsts = indexBy(events.toReversed(), instanceKey);
  const bare = [...firsts.values()].filter(({ event }) => !event.instance);
  const known = await findKnownInstances(db, bare);

  const ask = async (event: OpenedEvent): Promise<void> => {
    try {
      const whole = await lookUp(host, event);
      if (whole) answered.set(event, whole);
    } catch (error) {
      log.warn({ instanceId: event.instanceId, error: messageOf(error) }, 'The host gave no instance');
    }
  };
  await Promise.all(bare.filter((event) => !known.has(instanceKey(event))).map(ask));
  // Saved at once, since no stored event holds it for the events that follow.
  if (answered.size > 0) await applyToInstances(db, cipher, [...answered.values()]);
  return answered;
}

async function lookUp(host: HostPort, event: OpenedEvent): Promise<OpenedEvent | undefined> {
  const { outcome, reply } = await host.call({
    operation: 'getInstance',
    input: { instanceId: showHostId(event.instanceId) },
    tenantId: event.tenantId,
    operationKey: crypto.randomUUID(),
    timeoutMs: LOOK_UP_MS,
  });
  if (outcome.errorCode === 'host_not_offered') return undefined;
  if (outcome.kind !== 'delivered') throw new Error(outcome.errorMessage);
  if (!isRecord(reply)) return undefined;
  if ('title' in reply) throw new Error('getInstance must answer {instance}, not the instance itself');
  if (!reply.instance) return undefined;

  // Through JSON, so that a function's answer is read just as a published one would be.
  const written = stringifyExact(reply.instance);
  if (Buffer.byteLength(written) > MAX_EVENT_BYTES) throw new Error('An instance may be at most 1 MiB');
  const value = parseExact(written);
  const instance = validate(instanceSchema, value, ['instance']);
  checkListeners(instance, ['instance']);
  return { ...event, event: { ...event.event, instance }, writtenInstance: value, listeners: listenersOf(instance) };
}
