// Runs the four types of automation action.

import { NO_TENANT } from '../api/caller.ts';
import { hostId } from '../api/host-id.ts';
import { findHoldOfJob, findHoldOfWrite } from '../approvals/waiting.ts';
import { inBatches } from '../base/collections.ts';
import { NeedsNewerRelease } from '../base/errors.ts';
import { MIB } from '../base/memory.ts';
import { oneLine } from '../base/text.ts';
import type { HostCallResult } from '../host/host.ts';
import { estimateParsedBytes } from '../json/fast-parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import { beforeSending, failure, type Outcome, unreadableAnswer } from '../outbound/outcome.ts';
import { addNotifications } from '../people/inbox/inbox.ts';
import { renderText, renderUrl, renderValue } from '../templates/render.ts';
import { RenderError } from '../templates/rendering.ts';
import type { ActionContext } from './context.ts';
import { type ActionOf, MAX_MESSAGE_LENGTH, partsOfAction } from './schema.ts';
import { callWebhook, unmaskAction } from './webhook.ts';

const RECIPIENT_BATCH_SIZE = 25;
const MAX_UPDATED_BYTES = 2 * MIB;

export async function runAction(context: ActionContext): Promise<Outcome> {
  const hold = await beforeSending(findHoldOfRun(context));
  if (hold) return hold;
  const { action } = context.run;
  try {
    switch (action.type) {
      case 'webhook':
        return await callWebhook(action, context);
      case 'sendMessage':
        return await sendMessage(action, context);
      case 'startWorkflow':
        return await startWorkflow(action, context);
      case 'updateField':
        return await updateField(action, context);
      default:
        throw new NeedsNewerRelease(`the action type ${(action as { type: string }).type}`);
    }
  } catch (error) {
    if (error instanceof RenderError) return failure('permanent', 'template_failed', error.message);
    throw error;
  }
}

/** An action waits for the instance that it reads, as a delivery does. A repeat has done its waiting. */
async function findHoldOfRun({ ledger, cipher, job, run, waitRules }: ActionContext): Promise<Outcome | undefined> {
  if (job.mayHaveArrived) return undefined;
  // A masked query value may hold a reference.
  const action = (run.action.type === 'webhook' && unmaskAction(run.action, run, cipher)) || run.action;
  const hold = await findHoldOfJob(ledger.db, job, run.version, partsOfAction(action), waitRules);
  return hold ?? (action.type === 'updateField' ? findHoldOfWrite(run.version, waitRules) : undefined);
}

async function sendMessage(action: ActionOf<'sendMessage'>, { run, job, ledger }: ActionContext): Promise<Outcome> {
  const { variables, chain, instanceId, zone } = run;
  const notification = {
    tenantId: chain.tenantId,
    eventSeq: chain.eventSeq,
    instanceId,
    key: `automation ${job.id}`,
    kind: 'automation',
    title: oneLine(renderText(action.title, variables, { zone }), 256),
    content: truncateContent(renderText(action.content, variables, { zone })),
    messageType: action.messageType,
    buttons: action.buttons.map(({ text, url }) => ({
      text: oneLine(renderText(text, variables, { zone }), 64),
      url: truncateContent(renderUrl(url, variables, { zone })),
    })),
  };
  const userIds = action.recipients === 'initiator' ? [run.initiatorId] : action.recipients.userIds.map(String);
  // Each recipient gets a copy of the message, so batches bound the memory. The key stops a retry adding one twice.
  for (const batch of inBatches(userIds, RECIPIENT_BATCH_SIZE)) {
    const copies = batch.map((userId) => ({ ...notification, userId }));
    await ledger.db.transaction((tx) => addNotifications(tx, copies));
  }
  return { kind: 'delivered' };
}

/** A form value can be far longer than a message may be, and the message is copied for each recipient. */
function truncateContent(content: string): string {
  return content.length > MAX_MESSAGE_LENGTH ? `${content.slice(0, MAX_MESSAGE_LENGTH)}…` : content;
}

async function startWorkflow(action: ActionOf<'startWorkflow'>, context: ActionContext): Promise<Outcome> {
  const { variables, published, zone } = context.run;
  const input = {
    definitionId: action.definitionId,
    title: renderText(action.titleTemplate || '{{title}}', variables, { zone }),
    formData: renderValue(action.formMapping, variables, { zone }),
    initiatorId: published.initiatorId,
    sourceInstanceId: published.instanceId,
  };
  const { outcome, reply } = await callHost('startWorkflow', input, context);
  if (outcome.kind !== 'delivered') return outcome;
  const started = hostId.safeParse(isRecord(reply) ? reply.instanceId : undefined);
  return started.success ? { ...outcome, result: started.data } : { ...outcome, ...unreadableAnswer() };
}

async function updateField(action: ActionOf<'updateField'>, context: ActionContext): Promise<Outcome> {
  const { variables, updatedBytes, published, zone } = context.run;
  const fields = renderValue(action.fields, variables, { zone });
  // Every later action loads all the updated fields, so their total size is limited.
  if (updatedBytes + Buffer.byteLength(stringifyExact(fields)) > MAX_UPDATED_BYTES) {
    throw new RenderError("The fields that one event's actions update would be over the limit of 2 MiB");
  }
  return (await callHost('updateField', { instanceId: published.instanceId, fields }, context)).outcome;
}

async function callHost(
  operation: 'startWorkflow' | 'updateField',
  input: object,
  { host, job, run, timeoutMs, mayStart, onRendered }: ActionContext,
): Promise<HostCallResult> {
  onRendered(estimateParsedBytes(stringifyExact(input)));
  const result = await host.call({
    operation,
    input,
    sourceId: run.chain.sourceId,
    tenantId: run.published.tenantId,
    operationKey: job.operationKey,
    timeoutMs,
    mayStart,
  });
  // Tenants share the host, and this one's input may be at fault. Its action's own breaker counts the failure.
  const isReached = result.outcome.kind === 'unknown' || result.outcome.kind === 'refused';
  if (job.tenantId !== NO_TENANT && isReached) result.outcome.sparesParent = true;
  return result;
}
