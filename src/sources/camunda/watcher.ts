// Finds the instances that have changed. Each kind of change adds a row to the history, with the time at which it was
// made, though it shows only at its commit. So the watcher keeps the rows of a window that reaches back before its cursor,
// and asks only for their count. While the counts are as it expects, nothing has happened, early or late.

import { LRUCache } from 'lru-cache';
import { sumOf, unique } from '../../base/collections.ts';
import type { EngineApi, Query } from '../engine-api.ts';
import type { Watcher } from '../type.ts';
import { countRows, formatDate, parseDate, readAll, type TaskRow, VARIABLE_UPDATES } from './rest.ts';

interface Feed {
  path: string;
  /** Its filters are this with `After` and `Before`. */
  filter: string;
  time: 'startTime' | 'endTime' | 'time';
  query?: Query;
}

const FEEDS: Feed[] = [
  { path: '/history/process-instance', filter: 'started', time: 'startTime' },
  { path: '/history/process-instance', filter: 'finished', time: 'endTime' },
  { path: '/history/task', filter: 'started', time: 'startTime' },
  { path: '/history/task', filter: 'finished', time: 'endTime' },
  { path: '/history/detail', filter: 'occurred', time: 'time', query: VARIABLE_UPDATES },
  { path: '/history/identity-link-log', filter: 'date', time: 'time' },
];

/** Nearly every new row is this close to the cursor, so these are asked for first. */
const RECENT_MS = 5_000;
/** After an outage, the watcher catches up in steps of about this many rows. */
const MAX_NEW_ROWS = 2_000;

interface Cursor {
  at: number;
  /** For each feed, how many rows of the window up to `at` have been dealt with. */
  counts: number[];
}

interface Change {
  id: string;
  at: number;
  instanceId?: string | null;
  taskId?: string | null;
}

interface Window {
  since: number;
  until?: number;
}

export class CamundaWatcher implements Watcher {
  /** For each feed, the times of the window's rows, by their ids. Undefined until the first look. */
  #seen: Map<string, number>[] | undefined;
  /** The link log names only a task. '' stands for one that is in no instance. */
  readonly #instanceOfTask = new LRUCache<string, string>({ max: 20_000 });
  #cursor: Cursor;

  constructor(
    private readonly api: EngineApi,
    private readonly overlapMs: number,
    private readonly connectedAt: number,
    cursor: unknown,
  ) {
    this.#cursor = (cursor as Cursor | undefined) ?? { at: 0, counts: [] };
  }

  async findChanges(): ReturnType<Watcher['findChanges']> {
    const [startedAt, at] = [Date.now(), Math.max(this.#cursor.at, this.connectedAt)];
    const { window, counts } = await this.#chooseWindow(at, startedAt);
    const looks = await Promise.all(FEEDS.map((_feed, index) => this.#look(index, window, at, counts[index] ?? 0)));
    const changes = looks.flatMap(({ fresh }) => fresh).sort((a, b) => a.at - b.at);
    const instanceIds = await this.#findInstances(changes);

    // The cursor follows the engine's own clock, but a row from the future must not take it past rows still to come.
    const next = window.until ?? Math.max(at, Math.min(changes.at(-1)?.at ?? at, startedAt));
    const since = this.#startOfWindow(next);
    this.#seen = looks.map(({ seen }) => seen);
    for (const seen of next > at ? this.#seen : []) for (const [id, time] of seen) if (time < since) seen.delete(id);
    this.#cursor = { at: next, counts: this.#seen.map((seen) => countUpTo(seen, next)) };
    return { instanceIds, cursor: this.#cursor, hasMore: window.until !== undefined };
  }

  #startOfWindow(at: number): number {
    return Math.max(at - this.overlapMs, this.connectedAt);
  }

  async #chooseWindow(at: number, now: number): Promise<{ window: Window; counts: number[] }> {
    const known = sumOf(this.#seen?.map(({ size }) => size) ?? this.#cursor.counts, Number);
    for (const window: Window = { since: this.#startOfWindow(at) }; ; ) {
      const counts = await Promise.all(FEEDS.map((feed) => countRows(this.api, feed.path, queryOf(feed, window))));
      // A step must not take the cursor past the engine's own time.
      const spanMs = (window.until ?? now + Math.min(0, this.api.clockAheadMs)) - at;
      if (sumOf(counts, Number) - known <= MAX_NEW_ROWS || spanMs < 1_000) return { window, counts };
      window.until = at + Math.ceil(spanMs / 2);
    }
  }

  /** Gives a feed's rows that are new, and all that the window then has. */
  async #look(
    index: number,
    window: Window,
    at: number,
    count: number,
  ): Promise<{ fresh: Change[]; seen: Map<string, number> }> {
    const [feed, before] = [FEEDS[index] as Feed, this.#seen?.[index]];
    if (count === (before?.size ?? 0)) return { fresh: [], seen: before ?? new Map() };
    const isNew = ({ id }: Change): boolean => !before?.has(id);
    if (before && at - RECENT_MS > window.since) {
      const fresh = (await this.#read(feed, { ...window, since: at - RECENT_MS })).filter(isNew);
      // Rows may have been added since the count, and a late one that they hide shows in the next count.
      if (before.size + fresh.length >= count && fresh.length > 0)
        return { fresh, seen: new Map([...before, ...timesOf(fresh)]) };
    }
    const all = await this.#read(feed, window);
    const seen = timesOf(all);
    // After a restart, the cursor's count says whether the rows before it are the ones that were dealt with.
    const isResumed = !before && countUpTo(seen, at) === this.#cursor.counts[index];
    return { fresh: all.filter(isResumed ? (row) => row.at > at : isNew), seen };
  }

  async #read(feed: Feed, window: Window): Promise<Change[]> {
    type Row = Record<Feed['time'], string> & { id: string; processInstanceId?: string; taskId?: string };
    const rows = await readAll<Row>(this.api, feed.path, queryOf(feed, window));
    return rows.map(({ id, taskId, processInstanceId, [feed.time]: time }) => {
      if (feed.path === '/history/task') this.#instanceOfTask.set(id, processInstanceId ?? '');
      return {
        id,
        taskId,
        at: parseDate(time),
        instanceId: feed.path === '/history/process-instance' ? id : processInstanceId,
      };
    });
  }

  async #findInstances(changes: Change[]): Promise<string[]> {
    const instanceIds: string[] = [];
    for (const { instanceId, taskId } of changes) {
      if (!instanceId && taskId && !this.#instanceOfTask.has(taskId)) {
        const [task] = await readAll<TaskRow>(this.api, '/history/task', { taskId });
        this.#instanceOfTask.set(taskId, task?.processInstanceId ?? '');
      }
      instanceIds.push(instanceId ?? this.#instanceOfTask.get(taskId ?? '') ?? '');
    }
    return unique(instanceIds).filter(Boolean);
  }
}

function queryOf({ filter, query }: Feed, { since, until }: Window): Query {
  return { ...query, [`${filter}After`]: formatDate(since), [`${filter}Before`]: until && formatDate(until) };
}

function timesOf(changes: Change[]): Map<string, number> {
  return new Map(changes.map(({ id, at }) => [id, at]));
}

function countUpTo(seen: Map<string, number>, at: number): number {
  return [...seen.values()].filter((time) => time <= at).length;
}
