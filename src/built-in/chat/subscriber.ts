import type { Subscriber } from '../subscriber.ts';
import { routeToBots, weighBotMessages } from './bots.ts';
import type { CardSettings } from './card.ts';
import { updateCards } from './update-cards.ts';

export function chatSubscriber(settings: CardSettings): Subscriber {
  return {
    name: 'chat',
    // A bot route can ask for any type.
    wants: () => true,
    weigh: weighBotMessages,
    async write(tx, events) {
      await updateCards(tx, events, settings);
      await routeToBots(tx, events, settings.appLink);
    },
  };
}
