import type { Writable } from '../../db/database.ts';
import { enqueuePushes } from '../../messages/pushes.ts';
import { followCards } from '../chat-apps/updates.ts';
import { type CardRow, type CardSettings, cardView, showCard } from './card.ts';

/** Shows cards that are new or have changed wherever their users see them: open pages, and chat apps. */
export async function pushCards(tx: Writable, cards: CardRow[], settings: CardSettings): Promise<void> {
  const pushes = cards.map((card) => ({
    tenantId: card.tenantId,
    userId: card.userId,
    type: 'chat:card',
    payload: cardView.parse(showCard(card, settings)),
  }));
  await enqueuePushes(tx, pushes);
  await followCards(
    tx,
    cards.filter((card) => card.inChat),
  );
}
