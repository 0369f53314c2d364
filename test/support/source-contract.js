// What every type of source must do. `start` gives an engine with:
//   connect(api, fields)       makes the source
//   submit(amount, isPast)     starts an approval whose only open task is `approver`'s, and gives its id
//   finish(id)                 approves it to its end in the engine
//   decisionOn(id)             how `approver` decided there
//   breakDown()                makes the engine fail from now on
import { expect, it } from 'vitest';
import { ownBus, receiver } from './bus.js';
import { EVENTS, INSTANCES, SOURCES, taskEvent } from './client.js';
import { until } from './wait.js';

export const cardsOf = async (bus, { tenantId }, sub, state = 'open') =>
  (await bus.asUser({ sub, tenantId })).list('/api/me/cards', { state });

export const untilCard = (bus, api, sub, instanceId, isWanted = () => true) =>
  until(async () =>
    (await cardsOf(bus, api, sub)).find((card) => String(card.instanceId) === String(instanceId) && isWanted(card)),
  );

export async function press(bus, { tenantId }, sub, card, choice = 'approve', comment = undefined) {
  return (await bus.asUser({ sub, tenantId })).request('POST', `/api/me/cards/${card.id}/${choice}`, { comment });
}

export function itIsASource(start, busOptions) {
  async function setUp() {
    const [bus, engine, server] = [await ownBus(await busOptions?.()), await start(), await receiver()];
    const api = await bus.tenant();
    await api.subscribe(server.url, { events: ['instance.approved'] });
    return { bus, engine, api, server };
  }

  it('passes its test, offers a task, takes one decision, and delivers the result once with its amount', async () => {
    const { bus, engine, api, server } = await setUp();
    const { id } = await engine.connect(api);
    expect((await api.post(`${SOURCES}/${id}/test`)).checks.filter(({ ok }) => !ok)).toEqual([]);
    const instanceId = await engine.submit(25_800);
    const card = await untilCard(bus, api, engine.approver, instanceId);
    // The approval's own result may be there before the answer.
    expect((await press(bus, api, engine.approver, card)).data.ending).toMatch(/^(instance\.)?approved$/);
    expect([(await press(bus, api, engine.approver, card)).status, await engine.decisionOn(instanceId)]).toEqual([
      409,
      'approved',
    ]);

    await engine.finish(instanceId);
    await server.untilRequests(1);
    await api.untilIdle();
    expect(server.requests.map(({ json }) => [json.instanceId, json.instance.formData.amount])).toEqual([
      [instanceId, 25_800],
    ]);
    expect((await api.get(`${SOURCES}/${id}`)).health).toMatchObject({
      state: 'ok',
      heardAt: expect.any(String),
      readAt: expect.any(String),
    });
    expect(await api.request('POST', EVENTS, taskEvent({ instanceId }))).toMatchObject({
      status: 409,
      error: 'instance_taken',
    });
  });

  it('imports the past silently, and gives an open task its card', async () => {
    const { bus, engine, api, server } = await setUp();
    const importSince = new Date(Date.now() - engine.pastMs).toISOString();
    const [ended, open] = [await engine.submit(1, true), await engine.submit(2, true)];
    await engine.finish(ended, true);
    const { id } = await engine.connect(api, { importSince });
    await until(async () => (await api.get(`${SOURCES}/${id}`)).health.import.state === 'finished');
    await api.untilIdle();

    const statuses = (await api.list(INSTANCES)).map(({ id, status }) => [id, status]);
    expect(Object.fromEntries(statuses)).toEqual({ [ended]: 'approved', [open]: 'running' });
    expect(await cardsOf(bus, api, engine.approver, '')).toMatchObject([{ instanceId: open, actionable: true }]);
    expect([server.requests, await api.total('/api/workflows/notifications')]).toEqual([[], 0]);
    await engine.finish(open);
    expect((await server.untilRequests(1)).map(({ json }) => json.instanceId)).toEqual([open]);
  });

  it('parks nothing while its engine is down, says so, and only links once it is disabled', async () => {
    const { bus, engine, api } = await setUp();
    const { id } = await engine.connect(api);
    const card = await untilCard(bus, api, engine.approver, await engine.submit(3));
    engine.breakDown();
    expect(await press(bus, api, engine.approver, card)).toMatchObject({ status: 502, error: 'host_unavailable' });
    expect([await api.jobs({ status: 'dead' }), (await api.post(`${SOURCES}/${id}/test`)).ok]).toEqual([[], false]);
    expect((await api.get(`${SOURCES}/${id}`)).health).toMatchObject({
      state: 'failing',
      lastError: expect.stringContaining('502'),
    });
    await api.put(`${SOURCES}/${id}`, { enabled: false });
    expect(await cardsOf(bus, api, engine.approver)).toMatchObject([{ actionable: false }]);
  });
}
