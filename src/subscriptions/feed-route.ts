import { z } from 'zod';
import { nameSchemas } from '../api/components.ts';
import { byId, shownJson } from '../api/fields.ts';
import { type Route, route } from '../api/route.ts';
import type { Budget } from '../base/budget.ts';
import type { Queryable } from '../db/database.ts';
import { feedCursor, MAX_PAGE_BYTES, openFeed, readFeedPage, showCursor } from './feed/store.ts';
import type { FeedWaiters } from './feed/waiters.ts';
import { SUBSCRIPTIONS_PATH } from './routes.ts';
import { findSubscription } from './views.ts';

const MEMORY_WAIT_MS = 10_000;
/** A page is in memory three times: as rows, as the reply's text, and as bytes. */
const COPIES_IN_MEMORY = 3;

const feedQuery = z.object({
  cursor: feedCursor.optional(),
  limit: z.coerce.number().int().min(1).max(1_000).default(100),
  waitSec: z.coerce.number().min(0).max(30).default(0),
});

const feedPage = z.object({ list: z.array(shownJson), cursor: z.string() });
nameSchemas({ FeedPage: feedPage });

export function feedRoute(db: Queryable, waiters: FeedWaiters, sends: Budget): Route {
  return route({
    method: 'GET',
    path: `${SUBSCRIPTIONS_PATH}/{id}/feed`,
    name: 'readFeed',
    summary: "A pull subscription's next bodies. A cursor acknowledges what came before it",
    access: 'workflow:event-subscription:pull',
    params: byId,
    query: feedQuery,
    reply: feedPage,
    async handle({ caller, params: { id }, query: { cursor: given, limit, waitSec }, beginWait, untilSent }) {
      await findSubscription(db, caller, id);
      let feed = await openFeed(db, id, given, limit);
      if (feed.bytes === 0 && waitSec > 0) {
        await waiters.wait(id, feed.cursor.position, waitSec * 1000, beginWait());
        feed = await openFeed(db, id, feed.cursor, limit);
      }
      if (feed.bytes === 0) return { list: [], cursor: showCursor(feed.cursor) };
      const bytes = COPIES_IN_MEMORY * Math.min(feed.bytes, MAX_PAGE_BYTES);
      // The memory stays reserved until the receiver has read the whole reply.
      return new Promise<z.input<typeof feedPage>>((resolve, reject) => {
        async function send(): Promise<void> {
          const { list, cursor } = await readFeedPage(db, feed.cursor, limit);
          resolve({ list, cursor: showCursor(cursor) });
          await untilSent();
        }
        sends.run(sends.bySize(caller.tenantId, bytes), bytes, send, MEMORY_WAIT_MS).catch(reject);
      });
    },
  });
}
