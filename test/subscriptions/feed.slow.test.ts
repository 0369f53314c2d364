import { expect, it } from 'vitest';
import { ownBus, receiver, useBus } from '../support/bus.js';
import { CONNECTORS, DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { pullSubscription } from '../support/feed.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

describeStore('a feed', () => {
  const bus = useBus();
  const backlogOf = async (api, feed) => (await api.subscription(feed)).health.backlog;

  it("gives every event once, each instance's in order, while several publish at once", async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api);
    const publishing = Array.from({ length: 5 }, async (_, instanceId) => {
      const ids = [];
      for (let batch = 0; batch < 5; batch += 1) ids.push(...(await api.publish(taskEvents(8, { instanceId }))));
      return ids;
    });
    const { list, cursor } = await feed.take(200);
    for (const [instanceId, ids] of (await Promise.all(publishing)).entries()) {
      expect(list.filter((event) => event.instanceId === instanceId).map(({ eventId }) => eventId)).toEqual(ids);
    }
    expect((await feed.request({ cursor })).data).toEqual({ list: [], cursor });
  });

  it('gives a consumer that lost its cursor the same again, and counts what is not acknowledged', async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api);
    await api.publish(taskEvents(5));
    await api.untilIdle();
    const first = await feed.take(2);
    expect(await backlogOf(api, feed)).toBe(5);
    const second = await feed.take(2, first.cursor);
    expect(await feed.take(2, first.cursor)).toEqual(second);
    expect(await backlogOf(api, feed)).toBe(3);
    await feed.take(1, second.cursor);
    expect(await feed.take(2)).toEqual(first);
    expect(await backlogOf(api, feed)).toBe(1);
  });

  it('filters, renders and keeps digits; a failed template joins it when retried, in order', async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api, { filter: 'event.instanceId != 3', bodyTemplate: '["{{event.n}}"]' });
    const events = [{ instanceId: 1 }, { instanceId: 1, n: 2 }, { instanceId: 3, n: 3 }, { instanceId: 2, n: 'N' }];
    await api.publish(JSON.stringify(events.map(taskEvent)).replace('"N"', '9007199254740993.10'));
    const { cursor } = await feed.take(1);
    const [dead] = await api.untilRecords({ jobStatus: 'dead' });
    expect((await feed.request({})).text).toContain('"list":[[9007199254740993.10]]');
    await api.put(feed.path, { ...feed, path: undefined, bodyTemplate: '["{{event.n ?? 1}}"]' });
    await api.post(`${DELIVERIES}/${dead.id}/retry`);
    expect((await feed.take(2, cursor)).list).toEqual([[1], [2]]);
  });

  it('waits without a connection or a share of memory, and a stop ends the wait', async () => {
    const own = await ownBus();
    const [api, feed] = [own.admin, await pullSubscription(own.admin)];
    const waiting = Array.from({ length: 400 }, () => feed.request({ waitSec: 30 }));
    expect((await feed.request({ waitSec: 0.1 })).data.list).toEqual([]);
    const [eventId] = await api.publish();
    const replies = await Promise.all(waiting);
    for (const { data } of replies) expect(data.list).toMatchObject([{ eventId }]);

    const last = feed.request({ waitSec: 30, cursor: replies[0].data.cursor });
    await until(async () => (await backlogOf(api, feed)) === 0);
    await own.stop();
    expect((await last).data.list).toEqual([]);
  });

  it('ends a page at 4 MiB', async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api);
    for (const event of taskEvents(6, { comment: 'x'.repeat(1_000_000) })) await api.publish(event);
    await api.untilIdle();
    expect((await feed.request({})).data.list).toHaveLength(5);
    expect((await feed.take(6)).list).toHaveLength(6);
  });

  it('keeps memory set aside for a page until its consumer has read it, or has left', async () => {
    const api = await bus.tenant();
    const feed = await pullSubscription(api);
    for (const event of taskEvents(5, { comment: 'x'.repeat(1_000_000) })) await api.publish(event);
    await api.untilIdle();
    const headers = { Authorization: `Bearer ${api.key}` };
    const replies = [];
    const asking = Array.from({ length: 8 }, async () => {
      replies.push(await bus.bus.fetch(new Request(`${bus.url}${feed.path}/feed`, { headers })));
    });
    await until(() => replies.length === 6);
    await api.subscription(feed);
    expect(replies).toHaveLength(6);
    await Promise.all([replies[0].json(), replies[1].body.cancel()]);
    await Promise.all(asking);
    for (const reply of replies.slice(2)) expect((await reply.json()).data.list).toHaveLength(5);
  });

  it('is kept by retention until it is acknowledged, and refuses a cursor that retention has passed', async () => {
    const own = await ownBus({ retentionDays: 0.5 / 86_400 });
    const [api, feed] = [own.admin, await pullSubscription(own.admin, { bodyTemplate: { eventId: '{{eventId}}' } })];
    const ids = await api.publish([...taskEvents(4, { instanceId: 1 }), taskEvent({ type: 'task.rejected' })]);
    // From a feed that is still filling, `take` reads in several pages, and so acknowledges more.
    await api.untilIdle();
    await until(async () => (await api.total(EVENTS)) === 4);
    const [one, two] = [await feed.take(1), await feed.take(2)];
    expect((await feed.take(2, two.cursor)).ids).toEqual(ids.slice(2, 4));
    await until(async () => (await api.total(EVENTS)) === 2);
    expect(await feed.request({ cursor: one.cursor })).toMatchObject({ status: 410, error: 'cursor_expired' });
    for (const cursor of [two.cursor, '']) expect((await feed.take(2, cursor)).ids).toEqual(ids.slice(2, 4));

    await api.delete(feed.path);
    await until(async () => (await api.total(EVENTS)) === 0);
    expect(await own.sql('select 1 from zenith_bus.feed_entries union select 1 from zenith_bus.sent_bodies')).toEqual(
      [],
    );
  });

  it('raises the backlog alert while nobody reads it', async () => {
    const [api, hook] = [await bus.tenant(), await receiver()];
    const connector = await api.post(CONNECTORS, {
      name: 'ops',
      code: 'ops',
      type: 'http',
      config: { baseUrl: hook.url },
    });
    await api.post('/api/workflows/alerts', { name: 'ops', connectorId: connector.id, backlogAgeSec: 1 });
    const feed = await pullSubscription(api);
    await api.publish(taskEvents(2));
    expect((await hook.untilRequests(1))[0].json).toMatchObject({ status: 'firing', backlog: 2 });
    await feed.request({ cursor: (await feed.take(2)).cursor });
    expect((await hook.untilRequests(2))[1].json).toMatchObject({ status: 'recovered', backlog: 0 });
  });

  it('can be filled with earlier events, in order', async () => {
    const api = await bus.tenant();
    const ids = await api.publish(taskEvents(30, { instanceId: 1 }));
    await api.untilDispatched();
    const feed = await pullSubscription(api);
    await api.post(`${feed.path}/backfill`, { startAt: '2020-01-01', endAt: '2120-01-01' });
    expect((await feed.take(30)).ids).toEqual(ids);
  });

  it('names what is wrong with a request', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    const [feed, other, pushed] = [
      await pullSubscription(api),
      await pullSubscription(api),
      await api.subscribe(server.url),
    ];
    const issueOf = async (reply) => (await reply).issues[0].path;
    expect(feed).toMatchObject({ mode: 'pull', url: null, secretMasked: null, ordering: 'instance' });
    expect(await issueOf(feed.request({ cursor: '12' }))).toBe('cursor');
    expect(await issueOf(feed.request({ cursor: (await other.request({})).data.cursor }))).toBe('cursor');
    expect(await issueOf(feed.request({ waitSec: 31 }))).toBe('waitSec');
    expect(await issueOf(api.request('PUT', feed.path, { url: server.url }))).toBe('url');
    expect(await issueOf(api.request('PUT', feed.path, { mode: 'push', url: server.url }))).toBe('mode');
    expect(await issueOf(api.request('POST', SUBSCRIPTIONS, { name: 'n', events: ['task.approved'] }))).toBe('url');
    expect((await api.request('GET', `${SUBSCRIPTIONS}/${pushed.id}/feed`)).error).toBe('no_feed');
    expect((await feed.request({}, await bus.tenant())).status).toBe(404);
    expect((await feed.request({}, await bus.tenant(['workflow:event-subscription:view'], api.tenantId))).status).toBe(
      403,
    );
  });
});

describeStore('the overview', () => {
  const bus = useBus();

  it('counts an entry of a feed as waiting until its receiver acknowledges it', async () => {
    const api = await bus.tenant();
    const { id } = await api.subscribe(undefined, { mode: 'pull' });
    await api.publish(taskEvents(3));
    await api.untilIdle();
    const figures = async () => [
      (await api.get(`${JOBS}/runtime-status`)).unreadInFeeds,
      (await api.get('/api/workflows/overview')).reduce((sum, { succeeded }) => sum + succeeded, 0),
    ];
    const { cursor } = await api.get(`${SUBSCRIPTIONS}/${id}/feed?limit=2`);
    expect(await figures()).toEqual([3, 0]);
    await Promise.all([1, 2].map(() => api.get(`${SUBSCRIPTIONS}/${id}/feed?cursor=${cursor}`)));
    expect(await figures()).toEqual([1, 2]);
  });
});
