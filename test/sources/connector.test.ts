import { expect, it } from 'vitest';
import { ownBus } from '../support/bus.js';
import { CONNECTORS, SOURCES, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';

describeStore("a source's connector", () => {
  it('lends its account in the engine to no subscription, whichever of the two is made first', async () => {
    const type = { name: 'claims', label: 'Claims', settings: {}, abilities: () => ({ writes: [] }), open: () => ({}) };
    const { admin, url } = await ownBus({ sourceTypes: [type] });
    const bodies = {
      [SOURCES]: { name: 'n', type: 'claims' },
      [SUBSCRIPTIONS]: { name: 'n', url: '/users', events: ['task.approved'] },
    };
    for (const [n, order] of [
      [SOURCES, SUBSCRIPTIONS],
      [SUBSCRIPTIONS, SOURCES],
    ].entries()) {
      const { id } = await admin.post(CONNECTORS, { name: 'n', code: `c${n}`, type: 'http', config: { baseUrl: url } });
      const create = (path) => admin.request('POST', path, { ...bodies[path], connectorId: id });
      expect((await create(order[0])).status).toBe(200);
      expect(await create(order[1])).toMatchObject({ status: 400, issues: [{ path: 'connectorId' }] });
    }
  });
});
