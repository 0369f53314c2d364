// A source answers the host port for its own instances.

import { hostIdText } from '../api/host-id.ts';
import { messageOf } from '../base/errors.ts';
import { type HostCallResult, HostRefusal, type HostRequest } from '../host/host.ts';
import { beforeSending, failure, type Outcome } from '../outbound/outcome.ts';
import { EngineError } from './engine-api.ts';
import type { HealthNotes } from './health.ts';
import type { OpenSources } from './open.ts';
import type { WriteOperation } from './type.ts';

const DELIVERED: Outcome = { kind: 'delivered', blamesReceiver: false };

export async function callSource(
  sources: OpenSources,
  health: HealthNotes,
  { sourceId = 0, operation, input, operationKey, mayStart }: HostRequest,
): Promise<HostCallResult> {
  const source = await beforeSending(sources.get(sourceId));
  if (!source?.row.enabled)
    return { outcome: failure('permanent', 'source_disabled', 'Not sent: the source is disabled or deleted') };
  const { engine, writes, timeZone } = source;
  try {
    if (operation === 'getInstance') {
      const instanceId = hostIdText((input as { instanceId: unknown }).instanceId) ?? '';
      const instance = await health.watch(sourceId, 'reading', () => engine.getInstance(instanceId));
      return { outcome: { ...DELIVERED }, reply: { instance }, timeZone };
    }
    const write = writes.includes(operation as WriteOperation) && engine[operation as WriteOperation];
    if (!write) return { outcome: failure('permanent', 'host_not_offered', `The source does not offer ${operation}`) };
    return { outcome: { ...DELIVERED }, reply: await write.call(engine, input as never, { operationKey, mayStart }) };
  } catch (error) {
    return { outcome: outcomeOf(error) };
  }
}

function outcomeOf(error: unknown): Outcome {
  const refusal = (words: string): Outcome => ({ ...failure('refused', 'host_refused', words), blamesReceiver: false });
  if (error instanceof HostRefusal) return refusal(error.message);
  if (!(error instanceof EngineError))
    return failure('unknown', 'host_failed', `The source failed: ${messageOf(error)}`);
  const { outcome, said } = error;
  const isAboutRequest = said && outcome.kind === 'refused' && !outcome.blamesReceiver && error.status !== 401;
  return isAboutRequest ? { ...outcome, ...refusal(said) } : outcome;
}
