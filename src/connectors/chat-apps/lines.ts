// Turns a message into the lines of a card, and cuts it to a vendor's size.
import { oneLine, text } from '../../base/text.ts';
import { formatFact, type Message } from '../message.ts';

export const TOO_LONG_FOR_CARD = text(
  'There is more than a card can show. Open the approval to decide.',
  '内容较多，请打开审批详情处理。',
);

export function buildLines({ content, facts, card, locale }: Message): string[] {
  const lines = [...facts, ...(card?.fields ?? [])].map((fact) => formatFact(fact, locale));
  return [...(content ? [content] : []), ...lines];
}

export function withoutContent(message: Message): Message {
  return { ...message, content: undefined };
}

/** Only the template's content is cut, because the facts and fields matter more. */
export function truncateContent(message: Message, maxCharacters: number): Message {
  if (!message.content || [...message.content].length <= maxCharacters) return message;
  return { ...message, content: maxCharacters > 0 ? oneLine(message.content, maxCharacters) : undefined };
}

/** If fields have to be cut, the card loses its buttons: nobody should approve what they cannot read in full. */
export function truncateMessage(maxBytes: number, message: Message): Message {
  const bytesLeft = (candidate: Message): number => maxBytes - Buffer.byteLength(buildLines(candidate).join('\n'));
  if (bytesLeft(message) >= 0) return message;
  const room = bytesLeft(withoutContent(message));
  // A character takes up to 4 bytes, and the line break after the content takes 1.
  if (room >= 0) return truncateContent(message, Math.floor((room - 1) / 4));
  const lines = buildLines(message);
  const length = Math.floor(maxBytes / 4 / lines.length);
  const { card, locale } = message;
  return {
    ...message,
    content: lines.map((line) => oneLine(line, length)).join('\n'),
    facts: [],
    card: card && {
      ...card,
      fields: [],
      hasButtons: false,
      status: card.status ?? (card.hasButtons ? TOO_LONG_FOR_CARD[locale] : undefined),
    },
  };
}
