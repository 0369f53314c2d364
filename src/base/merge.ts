/** `current`, with each of its fields replaced by the one in `change` unless that is undefined. */
export function applyChange<Fields extends object>(current: Fields, ...changes: Partial<Fields>[]): Fields {
  const merged = { ...current };
  for (const change of changes) {
    for (const field of Object.keys(current) as (keyof Fields)[]) {
      if (change[field] !== undefined) merged[field] = change[field];
    }
  }
  return merged;
}
