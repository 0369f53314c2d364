// Composes the text of a notification: the default, or a tenant's template.

import { formatHostId } from '../../api/host-id.ts';
import type { Written } from '../../approvals/instances.ts';
import type { Subject } from '../../approvals/news.ts';
import { buildEventFacts, FACT_LABELS, findNodeName } from '../../approvals/wording/labels.ts';
import { hideFields, loadInstances } from '../../approvals/wording/shown-form.ts';
import { unique } from '../../base/collections.ts';
import { type Locale, oneLine, type Text, text } from '../../base/text.ts';
import { formatFact, formatHeadline, type Message } from '../../connectors/message.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { EVENT_LABELS, type EventType } from '../../events/types.ts';
import { parseExact } from '../../json/parse.ts';
import { renderText } from '../../templates/render.ts';
import { RenderError, type RenderOptions, RenderTooLarge, tryRender } from '../../templates/rendering.ts';
import { buildVariables } from '../../templates/variables.ts';
import type { Kind } from '../directory/kinds.ts';
import { buildAppLink, formatTitleWithSerial } from '../directory/subject.ts';
import type { Notice } from './notice.ts';

const HEADINGS = {
  todo: text('To approve', '待审批'),
  cc: text('Copied to you', '抄送'),
  transfer: text('Transferred to you', '转办给你'),
  reminder: text('Still to approve', '审批提醒'),
  escalation: text('Overdue', '审批超时'),
};
const KINDS_WITH_COMMENT: Kind[] = ['result', 'urge', 'transfer'];

const MAX_CONTENT_LENGTH = 1_000;
const MAX_RENDERED_BYTES = 64 * 1024;

/** A part that is null keeps the default text. */
export interface Template {
  title: string | null;
  content: string | null;
}

export interface ComposedMessage {
  message: Message;
  isReworded?: boolean;
  templateError?: string;
}

export function buildDefaultMessage(
  subject: Subject,
  kind: Kind,
  locale: Locale,
  appLink: string | undefined,
): Message {
  const heading = (HEADINGS as Partial<Record<Kind, Text>>)[kind] ?? EVENT_LABELS[subject.type as EventType].heading;
  const facts = buildEventFacts(subject, locale);
  if (subject.comment && KINDS_WITH_COMMENT.includes(kind)) facts.push([FACT_LABELS.comment[locale], subject.comment]);
  return {
    locale,
    title: formatHeadline(heading, formatTitleWithSerial(subject), locale),
    facts,
    link: buildAppLink(appLink, subject),
  };
}

/** A message's content or, if it has none, its facts as lines of text. */
export function formatContent({ content, facts, locale }: Message): string {
  return content ?? facts.map((fact) => formatFact(fact, locale)).join('\n');
}

/** Replaces the parts of the default message that the template has. Throws a RenderError if rendering fails. */
export function applyTemplate(
  defaults: Message,
  template: Template,
  subject: Subject,
  { event, instance }: { event: object; instance: unknown },
  options: RenderOptions,
): Message {
  const notification = {
    label: formatTitleWithSerial(subject),
    node: findNodeName(subject) ?? '',
    assignee: subject.task?.assigneeName ?? '',
    actor: subject.actor?.name ?? '',
    comment: subject.comment ?? '',
  };
  const variables = { ...buildVariables(subject, event, instance), notification };
  const render = (part: string | null): string =>
    renderText(part ?? '', variables, { ...options, maxBytes: MAX_RENDERED_BYTES });
  const lines = render(template.content)
    .trim()
    .split('\n')
    .map((line) => oneLine(line, MAX_CONTENT_LENGTH));
  const content = [...lines.join('\n')].slice(0, MAX_CONTENT_LENGTH).join('');
  return {
    ...defaults,
    title: oneLine(render(template.title)) || defaults.title,
    ...(content && { content, facts: [] }),
  };
}

/**
 * Loads the templates for these notices, and returns a function that composes one. If a template fails, the default
 * text is used, so no message is lost.
 */
export async function loadComposer(
  db: Queryable,
  notices: Notice[],
  { appLink, timeZone: zone }: { appLink?: string; timeZone: string },
): Promise<(notice: Notice, locale: Locale) => Promise<ComposedMessage>> {
  // A definition's own template sorts before the tenant's general one, so `find` prefers it.
  const templates = await db.query<
    Template & { tenantId: string; kind: Kind; locale: Locale; definitionId: string | null }
  >(sql`
    select * from zenith_bus.notification_templates
    where tenant_id = any (${unique(notices.map((notice) => notice.tenantId))})
      and (definition_id is null or definition_id = any (${unique(notices.map(({ subject }) => subject.definitionId))}))
    order by definition_id nulls last`);

  async function compose({ subject, kind, tenantId }: Notice, locale: Locale): Promise<ComposedMessage> {
    const message = buildDefaultMessage(subject, kind, locale, appLink);
    const template = templates.find(
      (candidate) =>
        candidate.tenantId === tenantId &&
        candidate.kind === kind &&
        candidate.locale === locale &&
        (candidate.definitionId === null || candidate.definitionId === subject.definitionId),
    );
    if (!template) return { message };
    const instance = (await loadInstances(db, [subject]))(subject, subject.task?.nodeKey);
    const event = await readEvent(db, subject);
    const reworded = tryRender(() => applyTemplate(message, template, subject, { event, instance }, { zone }));
    if (reworded instanceof RenderTooLarge) return { message, templateError: 'The text would be over 64 KiB' };
    if (reworded instanceof RenderError) return { message, templateError: reworded.message };
    return { message: reworded, isReworded: true };
  }

  // The notices for a task's candidates are consecutive and have the same text, so the last subject's results are
  // cached.
  let [subject, cache] = [undefined as Subject | undefined, new Map<string, Promise<ComposedMessage>>()];
  return (notice, locale) => {
    if (notice.subject !== subject) [subject, cache] = [notice.subject, new Map()];
    const key = `${notice.kind} ${locale}`;
    const composed = cache.get(key) ?? compose(notice, locale);
    cache.set(key, composed);
    return composed;
  };
}

/** The event as the subject's people may see it. A reminder or a reading stands for a `task.created`. */
async function readEvent(
  db: Queryable,
  { type, seq, eventId, instanceId, definitionId, approval, task }: Subject,
): Promise<object> {
  const [stored] = await db.query<{ body: string }>(
    sql`select body from zenith_bus.events where seq = ${seq} and type = ${type}`,
  );
  if (stored) {
    const event = parseExact(stored.body) as { instance?: Written };
    return { ...event, instance: hideFields(event.instance, approval, task?.nodeKey) };
  }
  return {
    type: 'task.created',
    eventId,
    instanceId: formatHostId(instanceId),
    definitionId,
    task: task && { ...task, id: task.taskId },
  };
}
