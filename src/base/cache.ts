import { LRUCache } from 'lru-cache';

/** Counted for each entry, beside its text, for the objects around it. */
const ENTRY_BYTES = 512;

/**
 * Rows kept in memory, within a number of bytes. Every claim brings the database's cache version, which changes
 * with the configuration. Another version empties the cache, so no job sees less than was committed before its claim.
 */
export class Cache<Key extends string | number, Value extends object> {
  #version = '';
  readonly #entries: LRUCache<Key, Value>;

  constructor(maxBytes: number, bytesOf: (value: Value) => number) {
    this.#entries = new LRUCache({ maxSize: maxBytes, sizeCalculation: (value) => bytesOf(value) + ENTRY_BYTES });
  }

  get(version: string, key: Key): Value | undefined {
    this.#moveTo(version);
    return this.#entries.get(key);
  }

  /** The version that it was last asked for, which may be stale. */
  get version(): string {
    return this.#version;
  }

  /** Like `get`, but for another version it gives nothing, and keeps what it has. */
  peek(version: string, key: Key): Value | undefined {
    return version === this.#version ? this.#entries.get(key) : undefined;
  }

  set(version: string, key: Key, value: Value): void {
    this.#moveTo(version);
    this.#entries.set(key, value);
  }

  /** Gives a value and forgets it. */
  take(version: string, key: Key): Value | undefined {
    const value = this.get(version, key);
    this.#entries.delete(key);
    return value;
  }

  /** The values of these keys. `load` reads those that are not in memory, and leaves out any that do not exist. */
  async read(
    version: string,
    keys: Key[],
    load: (missing: Key[]) => Promise<Map<Key, Value>>,
  ): Promise<Map<Key, Value>> {
    const found = new Map<Key, Value>();
    const missing: Key[] = [];
    for (const key of new Set(keys)) {
      const value = this.get(version, key);
      if (value) found.set(key, value);
      else missing.push(key);
    }
    for (const [key, value] of missing.length > 0 ? await load(missing) : []) {
      found.set(key, value);
      // The version may have moved on during the read.
      if (version === this.#version) this.#entries.set(key, value);
    }
    return found;
  }

  #moveTo(version: string): void {
    if (version === this.#version) return;
    this.#version = version;
    this.#entries.clear();
  }
}
