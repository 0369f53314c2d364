// The chat subscriber keeps users' cards up to date, and sends events to group chats.

import type { Subscriber } from '../../approvals/subscriber.ts';
import { enqueueBotMessages, estimateBotMessageBytes } from '../bots/messages.ts';
import type { CardOptions } from '../cards/card.ts';
import { updateCards } from '../cards/update-cards.ts';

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
