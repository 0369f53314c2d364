// One process at a time follows each source that has work. It holds the source by a lease, which it keeps renewing.

import { InFlight } from '../base/in-flight.ts';
import { Loop } from '../base/loop.ts';
import { milliseconds, sql } from '../db/sql.ts';
import { Follower, type FollowerDeps } from './follower.ts';
import type { OpenedSource, OpenSources } from './open.ts';

const CHECK_MS = 500;
/** Two followers at once do no harm, so a dead one is replaced sooner than a job's worker would be. */
const MAX_LEASE_MS = 10_000;

export class Followers {
  readonly #holder = crypto.randomUUID();
  readonly #running = new Map<OpenedSource, Follower>();
  readonly #stopping = new InFlight();
  readonly #loop: Loop;

  constructor(
    private readonly deps: FollowerDeps,
    private readonly sources: OpenSources,
    private readonly leaseMs: number,
  ) {
    this.#loop = new Loop('Following sources', Math.min(CHECK_MS, leaseMs / 3), deps.log, async () =>
      this.#follow(await this.#hold()),
    );
  }

  start(): void {
    this.#loop.start();
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    const hasHeld = this.#running.size > 0;
    this.#follow([]);
    await this.#stopping.settled();
    const release = sql`update zenith_bus.source_states set held_until = null where holder = ${this.#holder}`;
    // Otherwise the lease runs out by itself.
    if (hasHeld) await this.deps.db.query(release).catch(() => {});
  }

  async #hold(): Promise<OpenedSource[]> {
    const { db, health } = this.deps;
    const hasWork = sql`enabled and type = any (${this.sources.types.names}) and (is_polled
      or exists (select from zenith_bus.source_problems where source_id = sources.id)
      or (import_since is not null and (select import_finished_at is null from zenith_bus.source_states where source_id = sources.id)))`;
    const rows = await this.sources.readRows(hasWork);
    if (rows.length === 0) return [];
    const lease = milliseconds(Math.min(this.leaseMs, MAX_LEASE_MS));
    const held = await db.query<{ sourceId: number }>(sql`
      with renewed as (
        update zenith_bus.source_states set holder = ${this.#holder}, held_until = now() + ${lease}
        where source_id = any (${rows.map(({ id }) => id)}) and (
          held_until between now() and clock_timestamp() + ${lease} is not true or (holder = ${this.#holder} and held_until < now() + ${lease} * 0.7))
        returning source_id)
      select source_id from renewed union
      select source_id from zenith_bus.source_states where holder = ${this.#holder} and held_until > now()`);
    const opened = rows
      .filter(({ id }) => held.some(({ sourceId }) => sourceId === id))
      .map((row) =>
        this.sources.use(row).catch((error) => health.watch(row.id, 'hearing', () => Promise.reject(error))),
      );
    return (await Promise.allSettled(opened)).flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
  }

  /** A source that has been edited is opened anew, and so gets a new follower. */
  #follow(held: OpenedSource[]): void {
    for (const [source, follower] of this.#running) {
      if (held.includes(source)) continue;
      this.#running.delete(source);
      void this.#stopping.track(follower.stop());
    }
    for (const source of held)
      if (!this.#running.has(source)) this.#running.set(source, new Follower(this.deps, source, this.#holder));
  }
}
