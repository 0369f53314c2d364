// The host port's writes. Camunda takes no acting user and no idempotency key for any of them.

import { mapValues } from '../../base/collections.ts';
import { type HostOperations, HostRefusal } from '../../host/host.ts';
import { RawJson, toText } from '../../json/raw.ts';
import { asNotSent, type EngineApi, EngineError, type Write } from '../engine-api.ts';
import type { Variables } from './mapping.ts';
import type { People } from './people.ts';
import { orMissing } from './rest.ts';

/** A double keeps any number that has this many significant digits. */
const DOUBLE_DIGITS = 15;

interface OpenTask {
  id: string;
  taskDefinitionKey: string;
  processInstanceId: string;
  assignee: string | null;
  suspended: boolean;
  delegationState: string | null;
}

export type Decision = HostOperations['actOnTask']['input'];

/** The engine works out each value's type. A number that neither a Long nor a Double holds goes as text, with all its digits. */
export function toTypedValues(variables: Variables): object {
  return mapValues(variables, (value) => ({
    value: value instanceof RawJson && !fitsEngine(value) ? value.text : value,
  }));
}

function fitsEngine({ text }: RawJson): boolean {
  if (/^-?\d+$/.test(text)) return BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  const digits = text.replace(/e.*|\D/gi, '').replace(/^0+|0+$/g, '');
  return digits.length <= DOUBLE_DIGITS && Number.isFinite(Number(text));
}

export async function readOpenTask(api: EngineApi, { instanceId, taskId }: Decision): Promise<OpenTask> {
  const task = await api.read<OpenTask>(`/task/${encodeURIComponent(toText(taskId))}`).catch(orMissing);
  if (task?.processInstanceId !== toText(instanceId)) throw new HostRefusal('The task has already ended.');
  return task;
}

/** Makes sure that the task is this user's to complete. One that is only offered to them is claimed, which is atomic. */
export async function takeTask(
  api: EngineApi,
  people: People,
  task: OpenTask,
  userId: string,
  write: Write,
): Promise<void> {
  const path = `/task/${encodeURIComponent(task.id)}`;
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
