// Finds the broker that leads a message's partition, and sends the message there once.
import { withDeadline } from '../../base/time.ts';
import { AddressRefused } from '../../outbound/guard.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import type { Attempt } from '../broker/attempt.ts';
import { type Broker, type BrokerMessage, delivered } from '../broker/destination.ts';
import { type Dial, Pool } from '../broker/pool.ts';
import { type KafkaSession, signIn } from './session.ts';
import { type KafkaSettings, parseBrokerUrls } from './settings.ts';

export class Cluster implements Broker {
  readonly #pools = new Map<string, Pool<KafkaSession>>();
  /** The configured brokers. One that fails is moved to the end. */
  #seeds: URL[];

  constructor(
    private readonly settings: KafkaSettings,
    private readonly dial: Dial,
  ) {
    this.#seeds = parseBrokerUrls(settings.config);
  }

  async publish(message: BrokerMessage, attempt: Attempt): Promise<Outcome> {
    const found = await this.#askSeeds(attempt, (session) => session.findLeader(message));
    if ('kind' in found) return found;
    const { leader, partition } = found;
    return this.#getPool(leader).use(attempt.signal, async (session) => {
      // Metadata can be ahead of a broker or behind it, so check first. A "not the leader" reply to the message itself
      // would park the job, because that error can also come after the message has been stored.
      return (await session.checkIsLeader(message.name, partition)) ?? session.produce(message, partition, attempt);
    });
  }

  async check(attempt: Attempt): Promise<Outcome> {
    await this.#askSeeds(attempt, (session) => session.ping());
    return delivered();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.close()));
  }

  async #askSeeds<Result>(
    { signal, timeoutMs }: Attempt,
    ask: (session: KafkaSession) => Promise<Result>,
  ): Promise<Result> {
    const seeds = this.#seeds;
    const errors: unknown[] = [];
    for (const seed of seeds) {
      signal.throwIfAborted();
      const pool = this.#getPool(seed);
      try {
        if (seed === seeds.at(-1)) return await pool.use(signal, ask);
        // A broker that hangs must leave time for the next.
        return await withDeadline(timeoutMs / 4, (own) => pool.use(AbortSignal.any([signal, own]), ask));
      } catch (error) {
        errors.push(error);
        this.#seeds = [...this.#seeds.filter((other) => other !== seed), seed];
      }
    }
    // The guard's refusal ends a job for good, so it is reported only if every broker was refused.
    throw errors.find((error) => !(error instanceof AddressRefused)) ?? errors[0];
  }

  #getPool(broker: URL): Pool<KafkaSession> {
    const known = this.#pools.get(broker.host);
    if (known) return known;
    for (const [host, pool] of this.#pools) if (pool.isEmpty) this.#pools.delete(host);
    const pool = new Pool(
      () => this.dial(broker),
      (socket) => signIn(socket, this.settings),
    );
    this.#pools.set(broker.host, pool);
    return pool;
  }
}
