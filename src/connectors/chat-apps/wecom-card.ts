// Builds WeCom's messages. Its cards are small and have no text input, so a reason to reject is chosen from a list.
import { hash } from 'node:crypto';
import { LOCALES, oneLine, text } from '../../base/text.ts';
import { withoutMarkup } from '../bots/markdown.ts';
import { type Message, OPEN_LINK } from '../message.ts';
import { buildLines, TOO_LONG_FOR_CARD, truncateContent, truncateMessage, withoutContent } from './lines.ts';
import { BUTTONS } from './rules.ts';

/** In characters. WeCom's clients cut off longer texts. */
const LENGTHS = { title: 36, body: 160, label: 5, value: 30, status: 44 };
const MAX_ROWS = 6;
const MAX_TEXT_BYTES = 500;

const REASON = text('Reason', '驳回原因');
const NO_REASON = text('Choose one to reject', '驳回时请选择');
const REASONS = {
  disagree: text('I do not agree', '不同意'),
  incomplete: text('Details are missing', '资料不全'),
  amount: text('The amount is wrong', '金额有误'),
};

/** The comment that an option's id stands for. */
export function findRejectReason(optionId: unknown): string | undefined {
  const options = Object.entries(REASONS).flatMap(([name, label]) =>
    LOCALES.map((locale) => [`${name}.${locale}`, label[locale]]),
  );
  return options.find(([id]) => id === optionId)?.[1];
}

export function buildMessageBody(message: Message, key: string, mayInteract: boolean): object {
  const { card, link } = message;
  if (mayInteract && card && (card.hasButtons || link)) {
    return { msgtype: 'template_card', template_card: buildInteractiveCard(message, key) };
  }
  if (link) {
    return { msgtype: 'template_card', template_card: { card_type: 'text_notice', ...layOut(message, key).content } };
  }
  // The last line, a hash of the key, keeps WeCom's duplicate check from dropping a later message with the same text.
  const lines = [oneLine(message.title, 100), ...buildLines(truncateMessage(MAX_TEXT_BYTES, message))].map(
    withoutMarkup,
  );
  return { msgtype: 'text', text: { content: [...lines, `#${hash('sha256', key).slice(0, 8)}`].join('\n') } };
}

export function buildInteractiveCard(message: Message, key: string): object {
  const { card, link, locale } = message;
  const { content, showsAllFields } = layOut(message, key);
  const status = card?.status ?? (card?.hasButtons && !showsAllFields ? TOO_LONG_FOR_CARD[locale] : undefined);
  const common = {
    card_type: 'button_interaction',
    ...content,
    main_title: { ...content.main_title, desc: status && oneLine(status, 2 * LENGTHS.status) },
  };
  if (!card?.hasButtons || !showsAllFields) {
    // This kind of card must have a button. `replace_text` greys it out.
    const button = { text: OPEN_LINK[locale], ...(link ? { type: 1, url: link } : { key: 'open' }) };
    return { ...common, button_list: [button], replace_text: card?.isFinal ? oneLine(status ?? '', 20) : undefined };
  }
  const options = Object.entries(REASONS).map(([name, label]) => ({ id: `${name}.${locale}`, text: label[locale] }));
  return {
    ...common,
    button_selection: {
      question_key: 'reason',
      title: REASON[locale],
      option_list: [{ id: 'none', text: NO_REASON[locale] }, ...options],
    },
    button_list: [
      { text: BUTTONS.approve[locale], style: 1, key: 'approve' },
      { text: BUTTONS.reject[locale], style: 3, key: 'reject' },
    ],
  };
}

/** Short fields become rows, and the rest lines of text. */
function layOut(message: Message, key: string): { content: { main_title: object }; showsAllFields: boolean } {
  const { title, card, link } = message;
  const fields = card?.fields ?? [];
  const rows = fields
    .filter(([label, value]) => label.length <= LENGTHS.label && value.length <= LENGTHS.value)
    .slice(0, MAX_ROWS);
  const others = fields.filter((field) => !rows.includes(field));
  const rest = { ...message, card: card && { ...card, fields: others } };
  const toCharacters = (candidate: Message): string[] => [...buildLines(candidate).join('\n')];
  const body = toCharacters(truncateContent(rest, LENGTHS.body - toCharacters(withoutContent(rest)).length - 1));
  const content = {
    task_id: key,
    main_title: { title: oneLine(title, LENGTHS.title) },
    sub_title_text: body.length > LENGTHS.body ? `${body.slice(0, LENGTHS.body - 1).join('')}…` : body.join(''),
    horizontal_content_list: rows.map(([keyname, value]) => ({ keyname, value })),
    card_action: link ? { type: 1, url: link } : undefined,
  };
  return { content, showsAllFields: others.length === 0 || body.length <= LENGTHS.body };
}
