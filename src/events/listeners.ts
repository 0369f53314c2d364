// Node listeners hold credentials, so they travel apart from the event, sealed.

import { invalidField } from '../base/errors.ts';
import { MIB } from '../base/memory.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { removeMembers } from '../json/edit.ts';
import { formatPath } from '../json/parse.ts';
import type { CheckedInstance, NodeListener } from './schema.ts';

export type ListenersByNode = { nodeKey: string; listeners: NodeListener[] }[];

export function listenersOf(instance: CheckedInstance | null | undefined): ListenersByNode | undefined {
  const found = (instance?.definitionSnapshot?.flowData?.nodes ?? []).flatMap(({ data }) =>
    data?.key && data.nodeListeners?.length ? [{ nodeKey: data.key, listeners: data.nodeListeners }] : [],
  );
  return found.length > 0 ? found : undefined;
}

const MAX_ON_A_NODE = 100;

/** A key can also be spelt with escapes. PostgreSQL reads this pattern too. */
export const MAY_HAVE_LISTENERS = /nodeListeners|\\u00[4-7]/;

/** For an instance on its way in. One that is already stored may have more. */
export function checkListeners(
  instance: CheckedInstance | null | undefined,
  path: PropertyKey[],
  max = MAX_ON_A_NODE,
): void {
  const nodes = instance?.definitionSnapshot?.flowData?.nodes ?? [];
  const crowded = nodes.findIndex(({ data }) => (data?.nodeListeners?.length ?? 0) > max);
  if (crowded < 0) return;
  throw invalidField(
    formatPath([...path, 'definitionSnapshot', 'flowData', 'nodes', crowded, 'data', 'nodeListeners']),
    text(`a node may have at most ${MAX_ON_A_NODE} listeners`, `单个节点最多 ${MAX_ON_A_NODE} 个监听器`),
  );
}

/** Takes them out wherever a host keeps them. A form field of that name is the user's, and stays. */
export function withoutListeners(json: string): string {
  if (!MAY_HAVE_LISTENERS.test(json)) return json;
  return removeMembers(json, (path) => path.at(-1) === 'nodeListeners' && !path.includes('formData'));
}

/** An invalid event from SQL stays as evidence, but its credentials do not. One too large to load is cut before them. */
export async function removeStoredListeners(db: Queryable, seq: number): Promise<void> {
  const at = sql`regexp_instr(unchecked, ${MAY_HAVE_LISTENERS.source})`;
  const [row] = await db.query<{ source: string | null }>(sql`
    select case when octet_length(unchecked) <= ${MIB} then unchecked end as source
    from zenith_bus.events where seq = ${seq} and ${at} > 0`);
  if (!row) return;
  const kept = row.source === null ? sql`left(unchecked, ${at} - 1)` : withoutListeners(row.source);
  await db.query(sql`update zenith_bus.events set unchecked = ${kept} where seq = ${seq}`);
}
