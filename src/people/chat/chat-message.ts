// A direct message's row, and the message to show for it now. migrations/019_people.sql describes the columns.

import { FACT_LABELS } from '../../approvals/wording/labels.ts';
import { isTruncated } from '../../approvals/wording/shown-form.ts';
import { type Text, text } from '../../base/text.ts';
import { hasButtons } from '../../connectors/chat-apps/buttons.ts';
import { TOO_LONG_FOR_CARD } from '../../connectors/chat-apps/lines.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Message } from '../../connectors/message.ts';
import type { CardRow } from '../cards/card.ts';
import { describeEnding } from '../cards/endings.ts';
import type { UserKey } from '../directory/user.ts';
import type { Addressee } from '../notices/notice.ts';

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
  /** The handles that the vendor needs in order to update the message. */
  receipts: string[];
  /** The ids of the latest presses, to detect replays. */
  presses: string[];
  sentAt: Date | null;
}

export const CARD_VOID = text('This card is no longer valid.', '该卡片已失效。');
const NOT_CONFIRMED = text(
  'Your decision has been sent, and the approval system has not confirmed it.',
  '你的操作已提交，审批系统尚未确认结果。',
);

/**
 * A message that was sent before its connector's `cardsValidFrom` cannot decide a task. While buttons are off, any
 * editor may change the connector, and so could learn a card's key or sign a press.
 */
export function isStillTrusted({ sentAt }: ChatMessage, { cardsValidFrom }: ConnectorRow): boolean {
  return !sentAt || !cardsValidFrom || sentAt > cardsValidFrom;
}

/** The line that shows a card's state. Undefined while the card only waits for a decision. */
export function describeCardStatus({ isVoid, message: { locale } }: ChatMessage, card: CardRow): string | undefined {
  if (isVoid) return CARD_VOID[locale];
  if (card.state === 'closed') return describeEnding(card)[locale];
  return card.state === 'unconfirmed' ? NOT_CONFIRMED[locale] : (card.refusal ?? undefined);
}

/** `notice` says why a press had no effect, if the card's state does not show that. */
export function renderChatMessage(
  stored: ChatMessage,
  card: CardRow | undefined,
  connector: ConnectorRow,
  notice?: Text,
): Message {
  const message = { ...stored.message, to: stored.chatId };
  if (!card) return message;
  const { locale } = message;
  const status = describeCardStatus(stored, card);
  // A void message may be in the wrong person's chat, so it shows nothing of the approval.
  if (stored.isVoid) {
    return {
      locale,
      to: stored.chatId,
      title: CARD_VOID[locale],
      facts: [],
      card: { fields: [], hasButtons: false, isFinal: true, status },
    };
  }
  const changed = card.changedFields.length > 0 && {
    name: FACT_LABELS.changed[locale],
    value: card.changedFields.join(', '),
  };
  const isOpen = card.state === 'open';
  const canDecide = isOpen && card.canAct !== false && hasButtons(connector) && isStillTrusted(stored, connector);
  const isTooLong = canDecide && isTruncated(card.fields);
  return {
    ...message,
    card: {
      fields: [...card.fields, ...(changed ? [changed] : [])].map(({ name, value }) => [name, value]),
      hasButtons: canDecide && !isTooLong,
      status: (isOpen && notice?.[locale]) || status || (isTooLong ? TOO_LONG_FOR_CARD[locale] : undefined),
      isFinal: card.state === 'closed',
    },
  };
}
