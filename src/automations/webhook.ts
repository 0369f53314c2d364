// The webhook action.

import { NeedsNewerRelease } from '../base/errors.ts';
import { connectorDeletedOutcome } from '../connectors/connector.ts';
import type { Question } from '../jobs/job.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { BodySource } from '../requests/bodies.ts';
import { askIfApplied } from '../requests/confirm.ts';
import { judgeAnswer } from '../requests/judge.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { hasMask } from '../secrets/mask.ts';
import { compileBody, contentTypeOf } from '../templates/body.ts';
import { renderUrl, toUrlSkeleton } from '../templates/render.ts';
import { chainHeadersAad, chainUrlsAad } from './chain.ts';
import type { ActionContext, ActionDeps } from './context.ts';
import type { Run } from './run.ts';
import type { ActionOf } from './schema.ts';
import type { SealedUrls } from './urls.ts';

type WebhookAction = ActionOf<'webhook'>;

export async function callWebhook(masked: WebhookAction, context: ActionContext): Promise<Outcome> {
  const { run, job, cipher, endpoints, timeoutMs, mayStart } = context;
  const { variables, chain, connector, zone } = run;
  if (masked.connectorId && !connector) return connectorDeletedOutcome();
  const action = unmaskAction(masked, run, cipher);
  if (!action)
    return failure('permanent', 'secret_unusable', "Not sent: the action's headers or URL cannot be decrypted");

  const { method, bodyTemplate, successWhen, headers: ownHeaders } = action;
  const url = renderUrl(action.url, variables, { zone });
  function send(body?: Buffer | string): Promise<Outcome> {
    context.onRendered(url.length + (body?.length ?? 0));
    const headers = {
      ...(body && { 'Content-Type': contentTypeOf(String(body)) }),
      'X-Zenith-Event-Id': chain.eventId,
      'X-Idempotency-Key': job.operationKey,
    };
    const target = endpoints.open({ tenantId: chain.tenantId, url, connector }, ownHeaders);
    return target.send({ method, body, headers, ...judgeAnswer(successWhen), timeoutMs, mayStart });
  }
  if (method === 'GET' || !bodyTemplate) return send(method === 'GET' ? undefined : run.eventBody);

  const template = compileBody(action);
  if (!template) throw new NeedsNewerRelease(`the bodyFormat ${action.bodyFormat}`);
  const source: BodySource = {
    render: (keepAndSend) => keepAndSend(template.render(variables, { zone })),
    plain: () => send(run.eventBody),
    // The job holds its memory already.
    reserve: (_bytes, work) => work(),
  };
  return context.sendBody(job, source, send);
}

export async function confirmWebhook(
  run: Run,
  question: Question,
  { cipher, endpoints, timeoutMs }: ActionDeps,
): Promise<boolean | undefined> {
  const { chain, connector } = run;
  const action = run.action.type === 'webhook' ? unmaskAction(run.action, run, cipher) : undefined;
  if (!action?.confirmUrl || (action.connectorId && !connector)) return undefined;
  const { url, confirmUrl, headers } = action;
  const endpoint = { tenantId: chain.tenantId, url: toUrlSkeleton(url), connector };
  return askIfApplied(endpoints, { endpoint, confirmUrl, headers, secrets: [], timeoutMs }, question);
}

/** Returns the action with its header and query values unmasked, or undefined if they cannot be opened. */
export function unmaskAction(action: WebhookAction, run: Run, cipher: Cipher): WebhookAction | undefined {
  const open = <Value>(sealed: string | null, aad: string): Value | undefined =>
    cipher.openJson<(Value[] | null)[]>(sealed, aad)?.[run.ruleIndex]?.[run.actionIndex];
  const { eventSeq } = run.chain;
  const headers = Object.keys(action.headers).length > 0 ? open<HeaderMap>(run.headers, chainHeadersAad(eventSeq)) : {};
  const isMasked = hasMask(action.url) || hasMask(action.confirmUrl ?? '');
  const urls = isMasked ? open<SealedUrls[number]>(run.urls, chainUrlsAad(eventSeq)) : {};
  return headers && urls && { ...action, ...urls, headers };
}
