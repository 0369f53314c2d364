import { SUBSCRIPTIONS } from './client.js';

/** A new pull subscription. Its functions take another caller, for one that has restarted or moved. */
export async function pullSubscription(api, fields) {
  const subscription = await api.subscribe(undefined, { mode: 'pull', ...fields });
  const path = `${SUBSCRIPTIONS}/${subscription.id}`;
  const request = (query, caller = api) => caller.request('GET', `${path}/feed?${new URLSearchParams(query)}`);
  return {
    ...subscription,
    path,
    request,
    /** Reads on until it has `count` bodies. */
    async take(count, cursor = '', caller = api) {
      const taken = { list: [], cursor };
      while (taken.list.length < count) {
        const query = { cursor: taken.cursor, limit: Math.min(count - taken.list.length, 1000), waitSec: 30 };
        const { data, text } = await request(query, caller);
        if (!data?.list.length) throw new Error(`The feed gave ${text}`);
        Object.assign(taken, { list: [...taken.list, ...data.list], cursor: data.cursor });
      }
      return { ...taken, ids: taken.list.map(({ eventId }) => eventId) };
    },
  };
}
