// Node listeners hold credentials, so they travel apart from the event, sealed.
import { removeMembers } from '../json/edit.ts';
import type { CheckedInstance, NodeListener } from './schema.ts';

export type ListenersByNode = { nodeKey: string; listeners: NodeListener[] }[];

export function listenersOf(instance: CheckedInstance | null | undefined): ListenersByNode | undefined {
  const found = (instance?.definitionSnapshot?.flowData?.nodes ?? []).flatMap(({ data }) =>
    data?.key && data.nodeListeners?.length ? [{ nodeKey: data.key, listeners: data.nodeListeners }] : [],
  );
  return found.length > 0 ? found : undefined;
}

/** Takes them out wherever a host keeps them. A form field of that name is the user's, and stays. */
export function withoutListeners(json: string): string {
  // A key can also be spelt with escapes.
  if (!/nodeListeners|\\u00[4-7]/.test(json)) return json;
  return removeMembers(json, (path) => path.at(-1) === 'nodeListeners' && !path.includes('formData'));
}
