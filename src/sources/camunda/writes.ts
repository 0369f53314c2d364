// The host port's writes. Camunda takes no acting user and no idempotency key for any of them.

import { mapValues } from '../../base/collections.ts';
import { type HostOperations, HostRefusal } from '../../host/host.ts';
import { RawJson, stringifyExact, toText } from '../../json/raw.ts';
import { asNotSent, type EngineApi, EngineError, orElse, type Write } from '../engine-api.ts';
import type { Variables } from './mapping.ts';
import type { People } from './people.ts';

interface OpenTask {
  processInstanceId: string;
  assignee: string | null;
  suspended: boolean;
  delegationState: string | null;
}

export type Decision = HostOperations['actOnTask']['input'];

/** The engine works out each value's type. A number that a double would change goes as text, so no digit is lost. */
export function toTypedValues(variables: Variables): object {
  return mapValues(variables, (value) => ({ value: value instanceof RawJson ? stringifyExact(value) : value }));
}

/** Makes sure that the task is this user's to complete. One that is only offered to them is claimed, which is atomic. */
export async function takeTask(
  api: EngineApi,
  people: People,
  { instanceId, taskId, userId: given }: Decision,
  write: Write,
): Promise<void> {
  const [path, userId] = [`/task/${encodeURIComponent(toText(taskId))}`, toText(given)];
  const task = await api.read<OpenTask>(path).catch(orElse(undefined, 404));
  if (task?.processInstanceId !== toText(instanceId)) throw new HostRefusal('The task has already ended.');
  if (task.suspended) throw new HostRefusal('The approval is suspended.');
  if (task.delegationState === 'PENDING')
    throw new HostRefusal('The task is delegated, so it must be resolved in Camunda.');
  if (task.assignee === userId) return;

  type Link = { userId: string | null; groupId: string | null };
  const links = task.assignee ? [] : await api.read<Link[]>(`${path}/identity-links`, { type: 'candidate' });
  const candidates = await Promise.all(
    links.map((link) => (link.groupId ? people.readMembers(link.groupId) : link.userId)),
  );
  if (!candidates.flat().includes(userId)) throw new HostRefusal('The task is no longer yours to decide.');
  await api.post(`${path}/claim`, { userId }, write).catch(asRefusal).catch(asNotSent);
}

/** Camunda answers most refusals with a 500. Its own words in the answer show that the command failed, and not a gateway. */
export function isEngineFailure(error: unknown): error is EngineError {
  return (
    error instanceof EngineError &&
    error.status === 500 &&
    /^\{"type":"\w+Exception"/.test(error.outcome.responseBody ?? '')
  );
}

function asRefusal(error: unknown): never {
  throw isEngineFailure(error) ? new HostRefusal(error.said ?? error.message) : error;
}
