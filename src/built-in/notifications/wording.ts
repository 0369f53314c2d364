// The words of a notification: the bus's own, or those of a tenant's template.
import { unique } from '../../base/collections.ts';
import { oneLine } from '../../base/one-line.ts';
import { type Locale, type Text, text } from '../../base/text.ts';
import { headline, type Message } from '../../connectors/message.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { parseInstance, readInstancesAt } from '../../events/instance-at.ts';
import { EVENT_WORDS } from '../../events/types.ts';
import { renderText } from '../../templates/render.ts';
import { RenderError, type RenderOptions, RenderTooLarge } from '../../templates/rendering.ts';
import { variablesOf } from '../../templates/variables.ts';
import { labelOf, linkOf, type Subject } from '../facts.ts';
import { factsOf, LABELS, nodeNameOf } from '../words.ts';
import type { Kind } from './kinds.ts';
import type { Notice } from './notice.ts';

export const HEADINGS = {
  todo: text('To approve', '待审批'),
  cc: text('Copied to you', '抄送'),
  transfer: text('Transferred to you', '转办给你'),
  reminder: text('Still to approve', '审批提醒'),
  escalation: text('Overdue', '审批超时'),
};
const SAYS_WHY: Kind[] = ['result', 'urge', 'transfer'];

const CONTENT_LENGTH = 1_000;
const MAX_RENDERED_BYTES = 64 * 1024;

/** A part that is null keeps the bus's own words. */
export interface Template {
  title: string | null;
  content: string | null;
}

export interface Worded {
  message: Message;
  isReworded?: boolean;
  templateError?: string;
}

export function ownWords(subject: Subject, kind: Kind, locale: Locale, appLink: string | undefined): Message {
  const heading = (HEADINGS as Partial<Record<Kind, Text>>)[kind] ?? EVENT_WORDS[subject.type].news;
  const facts = factsOf(subject, locale);
  if (subject.comment && SAYS_WHY.includes(kind)) facts.push([LABELS.comment[locale], subject.comment]);
  return { locale, title: headline(heading, labelOf(subject), locale), facts, link: linkOf(appLink, subject) };
}

/** Throws a RenderError. */
export function reword(
  own: Message,
  template: Template,
  subject: Subject,
  instance: unknown,
  options: RenderOptions,
): Message {
  const notification = {
    label: labelOf(subject),
    node: nodeNameOf(subject) ?? '',
    assignee: subject.task?.assigneeName ?? '',
    actor: subject.event.actor?.name ?? '',
    comment: subject.comment ?? '',
  };
  const variables = { ...variablesOf(subject, subject.value, instance), notification };
  const render = (part: string | null): string =>
    renderText(part ?? '', variables, { ...options, maxBytes: MAX_RENDERED_BYTES });
  const lines = render(template.content)
    .trim()
    .split('\n')
    .map((line) => oneLine(line, CONTENT_LENGTH));
  const content = [...lines.join('\n')].slice(0, CONTENT_LENGTH).join('');
  return { ...own, title: oneLine(render(template.title)) || own.title, ...(content && { content, facts: [] }) };
}

/** Gives the function that words these notices. A template that fails loses no message: the bus's own words go. */
export async function loadWording(
  db: Queryable,
  notices: Notice[],
  { appLink, timeZone: zone }: { appLink?: string; timeZone: string },
): Promise<(notice: Notice, locale: Locale) => Promise<Worded>> {
  const templates = await db.query<
    Template & { tenantId: string; kind: Kind; locale: Locale; definitionId: string | null }
  >(sql`
    select * from zenith_bus.notification_templates
    where tenant_id = any (${unique(notices.map((notice) => notice.tenantId))})
      and (definition_id is null or definition_id = any (${unique(notices.map(({ subject }) => subject.definitionId))}))
    order by definition_id nulls last`);

  async function word({ subject, kind, tenantId }: Notice, locale: Locale): Promise<Worded> {
    const message = ownWords(subject, kind, locale, appLink);
    const template = templates.find(
      (each) =>
        each.tenantId === tenantId &&
        each.kind === kind &&
        each.locale === locale &&
        (each.definitionId === null || each.definitionId === subject.definitionId),
    );
    if (!template) return { message };
    const stored = subject.isBrief ? (await readInstancesAt(db, [subject])).get(subject.seq) : undefined;
    const instance = subject.isBrief ? (subject.value.instance ?? parseInstance(stored)) : subject.instance;
    try {
      return { message: reword(message, template, subject, instance, { zone }), isReworded: true };
    } catch (error) {
      if (!(error instanceof RenderError)) throw error;
      return {
        message,
        templateError: error instanceof RenderTooLarge ? 'The text would be over 64 KiB' : error.message,
      };
    }
  }

  // A task's candidates come one after another, and share their words.
  let [subject, known] = [undefined as Subject | undefined, new Map<string, Promise<Worded>>()];
  return (notice, locale) => {
    if (notice.subject !== subject) [subject, known] = [notice.subject, new Map()];
    const key = `${notice.kind} ${locale}`;
    const worded = known.get(key) ?? word(notice, locale);
    known.set(key, worded);
    return worded;
  };
}
