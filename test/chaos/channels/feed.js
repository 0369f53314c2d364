// A pull subscription, observed by a consumer that follows its cursor from worker to worker.
import { pullSubscription } from '../../support/feed.js';
import { until } from '../../support/wait.js';
import { keepDoing, unlessLost } from '../callers.js';
import { ALL_EVENTS, everyEvent, numberOf } from '../events.js';
import { deliveriesTo } from '../ledger.js';
import { Observer } from '../observer.js';

export function openFeed() {
  const observer = new Observer();
  let anyWorker;
  let feed;
  let stopReading;
  let cursor = '';

  /** Gives how many events the page had, or undefined if none came. */
  async function readPage() {
    const reply = await unlessLost(feed.request({ cursor, limit: 1000 }, anyWorker().api));
    if (reply?.status === 410) throw new Error(`The feed gave up a cursor: ${reply.text}`);
    if (reply?.status !== 200) return undefined;
    for (const { eventId } of reply.data.list) {
      observer.receive(eventId);
      channel.latestEvent = Math.max(channel.latestEvent, numberOf(eventId));
    }
    cursor = reply.data.cursor;
    return reply.data.list.length;
  }

  const channel = {
    name: 'feed',
    observer,
    latestEvent: 0,
    rules: { neverParks: true },
    async start(given) {
      anyWorker = given;
      feed = await pullSubscription(anyWorker().api, ALL_EVENTS);
      stopReading = keepDoing(readPage, 50);
    },
    expected: (accepted) => everyEvent(accepted, true),
    async finish() {
      await stopReading();
      await until(async () => (await readPage()) === 0);
    },
    jobs: () => deliveriesTo(feed),
    close: () => stopReading?.(),
  };
  return channel;
}
