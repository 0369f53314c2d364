// Notification templates, which replace the default text of one kind of notification for a tenant.

import { z } from 'zod';
import { plainResource } from '../../access/plain-resource.ts';
import { resourceView } from '../../access/resource-routes.ts';
import { NO_TENANT } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { blankAsNull, locale, shownHostId, storedText } from '../../api/fields.ts';
import { definitionId } from '../../api/host-id.ts';
import { type Route, route } from '../../api/route.ts';
import { addIssue } from '../../api/validate.ts';
import { approvalOf } from '../../approvals/approval.ts';
import type { Subject } from '../../approvals/news.ts';
import { briefOfApproval } from '../../approvals/news.ts';
import { BusError, invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Database } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { statementOf } from '../../events/facts.ts';
import { sampleEvent } from '../../events/samples.ts';
import { eventSchema } from '../../events/schema.ts';
import type { EventType } from '../../events/types.ts';
import { findTemplateProblem } from '../../templates/check.ts';
import { RenderError, tryRender } from '../../templates/rendering.ts';
import { KINDS, type Kind } from '../directory/kinds.ts';
import { applyTemplate, buildDefaultMessage, formatContent } from './compose.ts';

const PATH = '/api/workflows/notification-templates';

const templateField = (maxLength: number): z.ZodType<string | null, string | null> =>
  blankAsNull(
    storedText(maxLength).superRefine((template, context) => {
      const problem = findTemplateProblem(template, { isNotification: true });
      if (problem) addIssue(context, problem);
    }),
  );

const fields = z.object({
  kind: z.enum(KINDS),
  locale,
  definitionId: blankAsNull(definitionId),
  title: templateField(256),
  content: templateField(2_000),
});

export const templateView = resourceView.extend({
  kind: z.enum(KINDS),
  locale,
  definitionId: shownHostId.nullable(),
  title: z.string().nullable(),
  content: z.string().nullable(),
});

export const templatePreview = z.object({
  title: z.string(),
  content: z.string(),
  /** The fields that the template reads and the sample lacks. An event that lacks one gets the default text. */
  missing: z.array(z.string()),
});
nameSchemas({ TemplatePreview: templatePreview });

const SAMPLE_TYPES: Partial<Record<Kind, EventType>> = {
  result: 'instance.rejected',
  urge: 'task.urged',
  transfer: 'task.transferred',
};
const SAMPLE_COMMENT = text('Please see the budget first.', '请先核对预算。');

export const notificationTemplates = plainResource({
  path: PATH,
  table: 'notification_templates',
  noun: text('notification template', '通知模板'),
  name: 'notificationTemplate',
  maxPerTenant: 1_000,
  access: { view: 'workflow:notification:view', edit: 'workflow:notification:edit' },
  fields,
  defaults: { definitionId: null, title: null, content: null },
  view: templateView,
  codeSource: ({ kind, locale, definitionId }) => `${kind} ${locale} ${definitionId ?? ''}`.trim(),
  async validate(tx, { kind, locale, definitionId, title, content }, tenantId, id = 0) {
    if (!title && !content)
      throw invalidField('title', text('is required, unless there is content', '标题和正文至少填写一项'));
    const [other] = await tx.query(sql`
          select id from zenith_bus.notification_templates
          where tenant_id = ${tenantId} and kind = ${kind} and locale = ${locale}
            and definition_id is not distinct from ${definitionId} and id <> ${id}`);
    const conflictText = text(
      'There is already a template for this kind, language and definition.',
      '该通知类型、语言和流程已有模板。',
    );
    if (other) throw new BusError(409, 'template_exists', conflictText);
  },
});

export function notificationTemplateRoutes(db: Database, zone: string): Route[] {
  return [
    ...notificationTemplates.routes(db),
    route({
      method: 'POST',
      path: `${PATH}/preview`,
      name: 'previewNotificationTemplate',
      summary: 'Word a sample notification by a template, saved or not',
      access: 'workflow:notification:view',
      body: fields
        .partial({ definitionId: true, title: true, content: true })
        .extend({ formData: z.record(z.string(), z.unknown()).optional() }),
      reply: templatePreview,
      async handle({ body: { kind, locale, title = null, content = null, formData } }) {
        const event = sampleEvent(SAMPLE_TYPES[kind] ?? 'task.created');
        const subject = buildSampleSubject(event, kind, SAMPLE_COMMENT[locale]);
        const instance = { ...(event.instance as object), ...(formData && { formData }) };
        const missing = new Set<string>();
        const onLookUp = (field: string, isFound: boolean): unknown => isFound || missing.add(field);
        const defaults = buildDefaultMessage(subject, kind, locale, undefined);
        const message = tryRender(() =>
          applyTemplate(defaults, { title, content }, subject, { event, instance }, { zone, onLookUp }),
        );
        if (message instanceof RenderError) throw invalidField('content', text('would be too long', '生成的内容过长'));
        return { title: message.title, content: formatContent(message), missing: [...missing] };
      },
    }),
  ];
}

function buildSampleSubject(written: Record<string, unknown>, kind: Kind, comment: string): Subject {
  const event = eventSchema.parse(written);
  const fact = { ...statementOf(event, written, 0, 'UTC'), id: 1, seq: 1, at: 0 };
  const { type, actor, task } = fact;
  return {
    ...{ tenantId: NO_TENANT, instanceId: event.instanceId, definitionId: event.definitionId },
    ...{ eventId: 'sample', seq: 0, eventSeq: null, sameKeysBefore: null, type, actor, task },
    approval: briefOfApproval(approvalOf([fact]).state),
    settings: {},
    comment: SAMPLE_TYPES[kind] ? comment : undefined,
  };
}
