// Camunda's users and groups.

import { LRUCache } from 'lru-cache';
import { type EngineApi, orElse } from '../engine-api.ts';
import { readAll } from './rest.ts';

interface UserRow {
  id: string;
  firstName: string | null;
  lastName: string | null;
}

const NAME_TTL_MS = 10 * 60 * 1000;
/** Long enough for a burst of tasks to share one look. */
const GROUP_TTL_MS = 2_000;

export class People {
  readonly #names = new LRUCache<string, Promise<string | undefined>>({ max: 20_000, ttl: NAME_TTL_MS });
  readonly #groups = new LRUCache<string, Promise<string[]>>({ max: 1_000, ttl: GROUP_TTL_MS });

  constructor(private readonly api: EngineApi) {}

  /** An assignee need not be one of the engine's users. */
  nameOf(id: string): Promise<string | undefined> {
    return remember(this.#names, id, async () => {
      const [user] = await readAll<UserRow>(this.api, '/user', { id }).catch(orElse([], 403));
      const [first, last] = [user?.firstName ?? '', user?.lastName ?? ''];
      return (/^\p{Script=Han}+$/u.test(first + last) ? last + first : `${first} ${last}`.trim()) || undefined;
    });
  }

  membersOf(groupId: string): Promise<string[]> {
    return remember(this.#groups, groupId, () => this.readMembers(groupId));
  }

  async readMembers(memberOfGroup: string): Promise<string[]> {
    return (await readAll<UserRow>(this.api, '/user', { memberOfGroup })).map(({ id }) => id);
  }
}

/** A failure is not remembered. */
export function remember<Value>(
  cache: LRUCache<string, Promise<Value>>,
  key: string,
  load: () => Promise<Value>,
): Promise<Value> {
  const cached = cache.get(key);
  if (cached) return cached;
  const loading = load();
  cache.set(key, loading);
  loading.catch(() => cache.delete(key));
  return loading;
}
