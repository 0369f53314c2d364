// Asks the host about instances that the bus has never seen. The answer updates the bus's copy of the instance.

import { validate } from '../api/validate.ts';
import { Batcher } from '../base/batcher.ts';
import { Budget } from '../base/budget.ts';
import { indexBy } from '../base/collections.ts';
import { countCpuTime, runInSlice } from '../base/event-loop.ts';
import { errorFields, type Log } from '../base/log.ts';
import type { Database } from '../db/database.ts';
import { MAX_EVENT_BYTES } from '../events/accept.ts';
import { instanceKey, type OpenedEvent } from '../events/dispatched.ts';
import { applyToInstances, findKnownInstances } from '../events/instances.ts';
import { checkListeners, listenersOf } from '../events/listeners.ts';
import { instanceSchema } from '../events/schema.ts';
import { saveListedTasks } from '../events/tasks.ts';
import { reduceListedTasks } from '../history/parts.ts';
import { storeHistoryParts } from '../history/store.ts';
import type { HostPort } from '../host/host.ts';
import { blamesJob } from '../jobs/attempt.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';

const LOOK_UP_MS = 2_000;
/** Each answer may be 1 MiB. One tenant gets three quarters of these. */
const MAX_LOOK_UPS = 16;

export interface LookUpDeps {
  db: Database;
  cipher: Cipher;
  host: HostPort;
  timeZone: string;
  log: Log;
}

export class LookUps {
  readonly #inFlight = new Budget(MAX_LOOK_UPS);

  constructor(private readonly deps: LookUpDeps) {}

  /**
   * Gives the function that resolves once an event's instance has been asked about, if it needs to be.
   * Each claim and tenant has batches of its own, so that a slow answer holds up no other.
   */
  forOneClaim(): ((event: OpenedEvent) => Promise<unknown>) | undefined {
    if (!this.deps.host.offers('getInstance')) return undefined;
    const batchers = new Map<string, Batcher<OpenedEvent, unknown>>();
    return (event) => {
      const batcher =
        batchers.get(event.tenantId) ??
        new Batcher((events) => this.#askAll(events).then(() => events), {
          blamesItem: blamesJob,
          maxWeight: Infinity,
        });
      batchers.set(event.tenantId, batcher);
      return batcher.add(event);
    };
  }

  async #askAll(events: OpenedEvent[]): Promise<void> {
    const firsts = indexBy(events.toReversed(), instanceKey);
    const bare = [...firsts.values()].filter(({ event }) => !event.instance).reverse();
    const known = await findKnownInstances(this.deps.db, bare);
    let isHostSlow = false;
    const ask = async (event: OpenedEvent): Promise<void> => {
      const startedAt = performance.now();
      try {
        // After one timeout, skip the rest, or the batch would wait out the deadline for each.
        if (isHostSlow) throw new Error('not asked, since the host has just failed to answer in time');
        await this.#ask(event);
      } catch (error) {
        if (!blamesJob(error)) throw error;
        isHostSlow ||= performance.now() - startedAt >= LOOK_UP_MS - 10;
        this.deps.log.warn({ instanceId: event.instanceId, ...errorFields(error) }, 'The host gave no instance');
      }
    };
    const unknown = bare.filter((event) => !known.has(instanceKey(event)));
    await Promise.all(unknown.map((event) => this.#inFlight.run(event.tenantId, 1, () => ask(event))));
  }

  async #ask(event: OpenedEvent): Promise<void> {
    const { db, cipher, host, timeZone } = this.deps;
    // Through JSON, so that a function's answer is read just as a published one would be.
    const written = await runInSlice(event.tenantId, 0, () => askHost(host, event));
    if (written === undefined) return;
    if (Buffer.byteLength(written) > MAX_EVENT_BYTES) throw new Error('An instance may be at most 1 MiB');
    const [writtenInstance, instance] = await runInSlice(event.tenantId, written.length, () => {
      const value = parseExact(written);
      return [value, validate(instanceSchema, value, ['instance'])] as const;
    });
    checkListeners(instance, ['instance']);
    const whole = { ...event, event: { ...event.event, instance }, writtenInstance, listeners: listenersOf(instance) };
    await db.transaction(async (tx) => {
      await applyToInstances(tx, cipher, [whole]);
      await saveListedTasks(tx, whole);
      await storeHistoryParts(tx, [[whole, reduceListedTasks(whole, instance.tasks ?? [], timeZone)]]);
    });
  }
}

async function askHost(host: HostPort, event: OpenedEvent): Promise<string | undefined> {
  const { outcome, reply } = await host.call({
    operation: 'getInstance',
    input: { instanceId: event.value.instanceId },
    tenantId: event.value.tenantId,
    operationKey: crypto.randomUUID(),
    timeoutMs: LOOK_UP_MS,
  });
  if (outcome.errorCode === 'host_not_offered') return undefined;
  if (outcome.kind !== 'delivered') throw new Error(outcome.errorMessage);
  if (!isRecord(reply)) return undefined;
  if ('title' in reply) throw new Error('getInstance must answer {instance}, not the instance itself');
  return reply.instance ? countCpuTime(() => stringifyExact(reply.instance)) : undefined;
}
