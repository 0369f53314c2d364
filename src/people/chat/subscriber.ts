// The subscriber that the API names `chat` keeps users' cards up to date, and sends events to group chats.

import type { News } from '../../approvals/news.ts';
import type { Subscriber } from '../../approvals/subscriber.ts';
import { groupBy } from '../../base/collections.ts';
import { instanceKey } from '../../events/opened.ts';
import { enqueueBotMessages, estimateBotMessageBytes } from '../bots/messages.ts';
import type { CardOptions, CardRow } from '../cards/card.ts';
import { updateCards } from '../cards/update-cards.ts';
import { pushCards, replaceChatMessages } from './updates.ts';

export function cardSubscriber(options: CardOptions): Subscriber {
  return {
    name: 'chat',
    // A bot route can ask for any type.
    wants: () => true,
    hearsImports: true,
    weigh: estimateBotMessageBytes,
    async write(tx, events) {
      const cards = await updateCards(tx, events, options);
      const live = events.filter(({ imported }) => !imported);
      const liveKeys = new Set(live.length < events.length ? live.map(instanceKey) : []);
      const isLive = (card: CardRow): boolean => card.inChat || liveKeys.has(instanceKey(card));
      await pushCards(tx, live.length < events.length ? cards.filter(isLive) : cards, options);
      const replaced = cards.filter(({ ending, inChat }) => ending === 'revised' && inChat);
      for (const [key, own] of groupBy(replaced, (card) =>
        instanceKey({ ...card, instanceId: String(card.instanceId) }),
      ))
        await replaceChatMessages(
          tx,
          own,
          events.findLast((news) => news.revision && instanceKey(news) === key) as News,
        );
      await enqueueBotMessages(tx, live, options.appLink);
    },
  };
}
