// Follows one source, in the process that holds it: polls its engine, imports its past, and tries its problems again.

import type { Log } from '../base/log.ts';
import { Loop } from '../base/loop.ts';
import { steadyNow } from '../base/time.ts';
import { one } from '../db/database.ts';
import { milliseconds, type Sql, sql, toJson } from '../db/sql.ts';
import type { HealthNotes } from './health.ts';
import type { OpenedSource } from './open.ts';
import { listDueProblems, type SyncDeps, syncInstances } from './sync.ts';
import type { Watcher } from './type.ts';

const RETRY_MS = 1_000;

export interface FollowerDeps extends SyncDeps {
  health: HealthNotes;
  log: Log;
}

interface State {
  connectedAt: Date;
  cursor: unknown;
  caughtUpAt: Date | null;
  importCursor: unknown;
  importFinishedAt: Date | null;
}

export class Follower {
  readonly #loops: Loop[] = [];
  readonly #stopping = new AbortController();
  #watcher: Watcher | undefined;

  constructor(
    private readonly deps: FollowerDeps,
    private readonly source: OpenedSource,
    private readonly holder: string,
  ) {
    if (source.pollMs)
      this.#repeat('Polling', source.pollMs, () => deps.health.watch(source.row.id, 'hearing', () => this.#poll()));
    if (source.row.importSince) this.#repeat('Importing', RETRY_MS, () => this.#importPage());
    this.#repeat('Retrying instances of', RETRY_MS, async () => {
      const instanceIds = await listDueProblems(deps.db, source.row.id);
      if (instanceIds.length > 0) await this.#sync(await this.#readState(), instanceIds);
      return instanceIds.length > 0;
    });
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#loops.map((loop) => loop.stop()));
  }

  /** `step` says whether more work is waiting. The interval counts from its start, so a slow one delays no change twice. */
  #repeat(name: string, intervalMs: number, step: () => Promise<boolean>): void {
    let next: NodeJS.Timeout | undefined;
    const loop = new Loop(`${name} source ${this.source.row.id}`, intervalMs, this.deps.log, async () => {
      clearTimeout(next);
      next = setTimeout(() => loop.wake(), intervalMs).unref();
      if (await step()) loop.wake();
    });
    this.#loops.push(loop);
    loop.start();
  }

  async #poll(): Promise<boolean> {
    const [state, startedAt] = [await this.#readState(), steadyNow()];
    const watcher =
      this.#watcher ?? (this.source.engine.watch?.(state.connectedAt, state.cursor ?? undefined) as Watcher);
    this.#watcher = watcher;
    const { instanceIds, cursor, hasMore } = await watcher.findChanges();
    // If these are not all dealt with, the next watcher starts from the stored cursor, and finds them again.
    this.#watcher = undefined;
    if (!(await this.#sync(state, instanceIds))) return false;
    const caughtUpAt = hasMore ? sql`caught_up_at` : sql`now() - ${milliseconds(Math.ceil(steadyNow() - startedAt))}`;
    await this.#save(sql`cursor = ${toJson(cursor)}, caught_up_at = ${caughtUpAt}`);
    this.#watcher = watcher;
    return hasMore;
  }

  async #importPage(): Promise<boolean> {
    const [{ engine, row }, state] = [this.source, await this.#readState()];
    if (state.importFinishedAt) return false;
    const period = { since: row.importSince as Date, until: state.connectedAt };
    const { instanceIds, cursor, left } = await this.deps.health.watch(row.id, 'importing', () =>
      engine.listPast(period, state.importCursor ?? undefined),
    );
    if (!(await this.#sync(state, instanceIds))) return false;
    const [done, isLast] = [sql`import_done + ${instanceIds.length}`, cursor === undefined];
    await this.#save(
      sql`import_cursor = ${toJson(cursor ?? null)}, import_done = ${done}, import_total = ${done} + ${isLast ? 0 : left}::integer,
        import_finished_at = case when ${isLast} then now() end`,
      sql`import_since = ${row.importSince}`,
    );
    return true;
  }

  /** False if a stop has cut it short. */
  async #sync({ connectedAt }: State, instanceIds: string[]): Promise<boolean> {
    await syncInstances(this.deps, this.source, connectedAt, instanceIds, this.#stopping.signal);
    return !this.#stopping.signal.aborted;
  }

  /** Events have the engine's times, so before the first poll, the line between past and live is moved onto its clock. */
  async #readState(): Promise<State> {
    const [{ db }, { row, engine }] = [this.deps, this.source];
    const read = (): Promise<State> => one(db, sql`select * from zenith_bus.source_states where source_id = ${row.id}`);
    const state = await read();
    if (state.caughtUpAt || !engine.readClockAheadMs) return state;
    await db.query(sql`
      update zenith_bus.source_states
      set caught_up_at = connected_at, connected_at = connected_at + ${milliseconds(await engine.readClockAheadMs())}
      where source_id = ${row.id} and caught_up_at is null`);
    return read();
  }

  /** A process that has lost the source moves no cursor. */
  async #save(change: Sql, condition = sql`true`): Promise<void> {
    await this.deps.db.query(sql`
      update zenith_bus.source_states set ${change}
      where source_id = ${this.source.row.id} and holder = ${this.holder} and ${condition}`);
  }
}
