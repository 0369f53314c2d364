import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import {
  blankAsNull,
  editable,
  id,
  name,
  optionalCode,
  shownHostId,
  shownTenant,
  shownTime,
  storedText,
} from '../api/fields.ts';
import { definitionId, formatHostId, hostId } from '../api/host-id.ts';
import { listQuery } from '../api/paging.ts';
import { addIssue, issueMessage } from '../api/validate.ts';
import { parseExact } from '../json/parse.ts';
import { headerMap, MAX_URL_LENGTH, NOT_AN_HTTP_URL, parseHttpUrl } from '../outbound/fields.ts';
import { responseLanguage } from '../requests/expressions.ts';
import { bodyFormat, bodyTemplate } from '../requests/options.ts';
import { compileBody, findBodyProblem } from '../templates/body.ts';
import { findTemplateProblem, findUrlProblem } from '../templates/check.ts';
import { JsonTemplate, toUrlSkeleton } from '../templates/render.ts';

const MAX_ACTIONS = 20;
export const MAX_MESSAGE_LENGTH = 4_000;
const MAX_RECIPIENTS = 1_000;

export const TRIGGERS = ['created', 'approved', 'rejected', 'withdrawn'] as const;
export const trigger = z.enum(TRIGGERS);
const ruleStatus = z.enum(['enabled', 'disabled']);

const urlTemplate = storedText(MAX_URL_LENGTH).superRefine((template, context) => {
  const problem = findUrlProblem(template);
  if (problem) addIssue(context, problem);
});

const fixedHeaders = headerMap.refine(
  (headers) => !Object.values(headers).some((value) => /\{\{[^{}]*\}\}/.test(value)),
  issueMessage('cannot hold variables; put them in the URL or the body', '不能使用变量，请写在 URL 或请求体中'),
);

const fixedUrl = storedText(MAX_URL_LENGTH).refine(
  (url) => !url.includes('{{'),
  issueMessage('cannot hold variables', '不能使用变量'),
);

const fieldMap = z.record(storedText(256).min(1), z.unknown());
const onFailure = z.enum(['stop', 'continue']).default('stop');

export const action = z.discriminatedUnion('type', [
  z.strictObject({
    type: z.literal('webhook'),
    url: urlTemplate.min(1),
    method: z.enum(['GET', 'POST', 'PUT']).default('POST'),
    headers: fixedHeaders.default({}),
    // The default is left out, so that saving a rule again does not change its operation keys.
    bodyFormat: bodyFormat
      .nullable()
      .transform((given) => (given === 'json' ? undefined : (given ?? undefined)))
      .optional(),
    bodyTemplate: bodyTemplate.nullish(),
    successWhen: responseLanguage.field.optional(),
    confirmUrl: blankAsNull(fixedUrl).optional(),
    receiverDeduplicates: z.boolean().nullish(),
    connectorId: id.nullish(),
    onFailure,
  }),
  z.strictObject({
    type: z.literal('sendMessage'),
    title: storedText(256).min(1),
    content: storedText(MAX_MESSAGE_LENGTH).default(''),
    messageType: z.enum(['info', 'success', 'warning', 'error']).default('info'),
    recipients: z
      .union([
        z.literal('initiator'),
        z.strictObject({ userIds: z.array(hostId.transform(formatHostId)).min(1).max(MAX_RECIPIENTS) }),
      ])
      .default('initiator'),
    buttons: z
      .array(
        z.strictObject({
          text: storedText(64).min(1),
          url: urlTemplate.superRefine((template, context) => {
            if (!parseHttpUrl(toUrlSkeleton(template))) addIssue(context, NOT_AN_HTTP_URL);
          }),
        }),
      )
      .max(5)
      .default([]),
    onFailure,
  }),
  z.strictObject({
    type: z.literal('startWorkflow'),
    definitionId: hostId.transform(formatHostId),
    titleTemplate: storedText(256).nullish(),
    formMapping: fieldMap.default({}),
    onFailure,
  }),
  z.strictObject({ type: z.literal('updateField'), fields: fieldMap, onFailure }),
]);
nameSchemas({ AutomationAction: action });
export type Action = z.output<typeof action>;
export type ActionOf<Type extends Action['type']> = Extract<Action, { type: Type }>;

/** The fields of an action that are templates, but for a webhook's body. */
function pickTemplateFields(given: Action): Record<string, unknown> {
  switch (given.type) {
    case 'webhook':
      return { url: given.url };
    case 'sendMessage':
      return { title: given.title, content: given.content, buttons: given.buttons };
    case 'startWorkflow':
      return { titleTemplate: given.titleTemplate, formMapping: given.formMapping };
    case 'updateField':
      return { fields: given.fields };
  }
}

/** The parts of the instance that an action reads, as bits. */
export function partsOfAction(given: Action): number {
  const body = given.type === 'webhook' && given.method !== 'GET' ? compileBody(given) : undefined;
  return new JsonTemplate(pickTemplateFields(given)).parts | (body?.parts ?? 0);
}

export const actionList = z
  .array(action)
  .min(1)
  .max(MAX_ACTIONS)
  .transform((list, context) => {
    const startedBy: number[] = [];
    for (const [index, each] of list.entries()) {
      for (const [field, template] of Object.entries(pickTemplateFields(each))) {
        const problem = findTemplateProblem(template, { startedBy });
        if (problem) addIssue(context, problem, [index, field]);
      }
      const bodyProblem = each.type === 'webhook' && findBodyProblem(each, { startedBy });
      if (bodyProblem) addIssue(context, bodyProblem, [index, 'bodyTemplate']);
      if (each.type === 'startWorkflow') startedBy.push(index);
    }
    return list;
  });

export const automationView = z.object({
  id: z.int(),
  code: z.string(),
  version: z.string(),
  tenantId: shownTenant,
  definitionId: shownHostId,
  name: z.string(),
  trigger,
  sort: z.int(),
  status: ruleStatus,
  actions: z.array(z.custom<Action>()),
  warnings: z.array(z.string()).optional(),
  createdAt: shownTime,
  updatedAt: shownTime,
});
export type AutomationView = z.input<typeof automationView>;

const fields = z.object({
  tenantId: hostId.nullable(),
  code: optionalCode,
  definitionId,
  name,
  trigger,
  sort: z.int32(),
  status: ruleStatus,
  actions: actionList,
});

export const automationChange = editable(fields.partial(), automationView);
export const newAutomation = editable(
  fields.partial({ tenantId: true, code: true, sort: true, status: true }),
  automationView,
);
export type AutomationChange = z.output<typeof automationChange>;

export interface AutomationRow extends Omit<AutomationView, 'actions'> {
  actions: string;
  headers: string | null;
  urls: string | null;
}

export function parseActions(row: Pick<AutomationRow, 'actions'>): Action[] {
  return parseExact(row.actions) as Action[];
}

export const automationQuery = listQuery.extend({
  definitionId: definitionId.optional(),
  trigger: trigger.optional(),
  status: ruleStatus.optional(),
});
