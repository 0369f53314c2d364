// A direct message as it is stored, and as it should look now. See migrations/019_people.sql for its columns.
import { type Text, text } from '../../base/text.ts';
import { hasButtons } from '../../connectors/chat/buttons.ts';
import { TOO_LONG } from '../../connectors/chat/lines.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Message } from '../../connectors/message.ts';
import type { UserKey } from '../../messages/user.ts';
import type { CardRow } from '../chat/card.ts';
import { endingWords } from '../chat/endings.ts';
import { isCutShort } from '../facts.ts';
import type { Addressee } from '../notifications/notice.ts';

export interface ChatMessage extends UserKey {
  id: number;
  key: string;
  eventSeq: number | null;
  connectorId: number;
  chatId: string;
  cardId: number | null;
  message: Message;
  addressee: Addressee;
  formHash: string | null;
  isVoid: boolean;
  /** What the vendor needs to update it. */
  receipts: string[];
  /** The ids of its latest presses. */
  presses: string[];
  sentAt: Date | null;
}

export const IS_VOID = text('This card is no longer valid.', '该卡片已失效。');
export const NOT_CONFIRMED = text(
  'Your decision has been sent, and the approval system has not confirmed it.',
  '你的操作已提交，审批系统尚未确认结果。',
);

/** While buttons are off, any editor may change the connector, and could so learn a card's key or sign a press. */
export function isStillTrusted({ sentAt }: ChatMessage, { cardsValidFrom }: ConnectorRow): boolean {
  return !sentAt || !cardsValidFrom || sentAt > cardsValidFrom;
}

/** Undefined while it simply waits for a decision. */
export function statusOf({ isVoid, message: { locale } }: ChatMessage, card: CardRow): string | undefined {
  if (isVoid) return IS_VOID[locale];
  if (card.state === 'closed') return endingWords(card)[locale];
  return card.state === 'unconfirmed' ? NOT_CONFIRMED[locale] : (card.refusal ?? undefined);
}

/** `notice` says why a press did nothing, where the card itself does not. */
export function showChatMessage(
  stored: ChatMessage,
  card: CardRow | undefined,
  connector: ConnectorRow,
  notice?: Text,
): Message {
  const message = { ...stored.message, to: stored.chatId };
  if (!card) return message;
  const { locale } = message;
  const status = statusOf(stored, card);
  // It may be in the wrong person's chat, so it keeps nothing of the approval.
  if (stored.isVoid) {
    return {
      locale,
      to: stored.chatId,
      title: IS_VOID[locale],
      facts: [],
      card: { fields: [], hasButtons: false, isFinal: true, status },
    };
  }
  const isOpen = card.state === 'open';
  const isToDecide = isOpen && hasButtons(connector) && isStillTrusted(stored, connector);
  const isTooLong = isToDecide && isCutShort(card.fields);
  return {
    ...message,
    card: {
      fields: card.fields.map(({ name, value }) => [name, value]),
      hasButtons: isToDecide && !isTooLong,
      status: (isOpen && notice?.[locale]) || status || (isTooLong ? TOO_LONG[locale] : undefined),
      isFinal: card.state === 'closed',
    },
  };
}
