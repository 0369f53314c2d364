// Filters and open drawers are kept in the URL, so that a reload or a shared link shows the same view.
import { useSearchParams } from 'react-router';

export type Query = Record<string, string | number | boolean | null | undefined>;

export function withQuery(path: string, query: Query): string {
  const present = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === null ? [] : [[name, String(value)]],
  );
  return present.length > 0 ? `${path}?${new URLSearchParams(present)}` : path;
}

function currentParams(): URLSearchParams {
  return new URLSearchParams(location.hash.split('?')[1]);
}

export interface Filters {
  get(name: string): string | undefined;
  /** Returns undefined unless the value is a positive integer, since a link may have been mistyped. */
  number(name: string): number | undefined;
  pick(...names: string[]): Query;
  /**
   * Also returns to the first page, unless `keepPage` is set. With `replace`, no entry is added to the browser's
   * history.
   */
  set(changes: Query, options?: { keepPage?: boolean; replace?: boolean }): void;
  clear(): void;
}

/** `prefix` keeps the parameters of two lists on one screen apart. */
export function useFilters(prefix = ''): Filters {
  const [params, setParams] = useSearchParams();
  const get = (name: string): string | undefined => params.get(prefix + name) || undefined;
  const change = (edit: (next: URLSearchParams) => void, replace = false): void => {
    // Read the current URL rather than `params`, so that two changes before the next render do not undo each other.
    const next = currentParams();
    edit(next);
    setParams(next, { replace });
  };
  return {
    get,
    number: (name) => (/^[1-9]\d{0,14}$/.test(get(name) ?? '') ? Number(get(name)) : undefined),
    pick: (...names) => Object.fromEntries(names.map((name) => [name, get(name)])),
    set: (changes, options) =>
      change((next) => {
        if (!options?.keepPage) next.delete(`${prefix}page`);
        for (const [name, value] of Object.entries(changes)) {
          if (value === undefined || value === null || value === '') next.delete(prefix + name);
          else next.set(prefix + name, String(value));
        }
      }, options?.replace),
    clear: () =>
      change((next) => {
        for (const name of [...next.keys()]) if (name.startsWith(prefix) && name !== 'tenant') next.delete(name);
      }),
  };
}

/** The tenant that a platform caller has selected, if any. */
export function chosenTenant(): string | undefined {
  return currentParams().get('tenant')?.trim() || undefined;
}
