// The chat subscriber keeps users' cards up to date, and sends events to group chats.
import type { Subscriber } from '../subscriber.ts';
import { enqueueBotMessages, estimateBotMessageBytes } from './bots.ts';
import type { CardOptions } from './card.ts';
import { updateCards } from './update-cards.ts';

export function chatSubscriber(options: CardOptions): Subscriber {
  return {
    name: 'chat',
    // A bot route can ask for any type.
    wants: () => true,
    weigh: estimateBotMessageBytes,
    async write(tx, events) {
      await updateCards(tx, events, options);
      await enqueueBotMessages(tx, events, options.appLink);
    },
  };
}
