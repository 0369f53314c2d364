import { expect, it } from 'vitest';
import { ownBus } from '../support/bus.js';
import { CONNECTORS, EVENTS, SOURCES } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { deferred, until } from '../support/wait.js';

describeStore("a source's problems", () => {
  it('are not solved by a reading from before the change that failed', async () => {
    const [changed, slow] = [['a'], deferred()];
    const instance = { title: 'Claim', initiatorId: 'ivy', status: 'approved' };
    const result = { key: 'result', type: 'instance.approved', instanceId: 'a', definitionId: 'claim', instance };
    const fail = () => Promise.reject(new Error('down'));
    // The poll fails. While its retry is slow, the instance ends, and the poll fails again.
    const readings = [
      fail,
      () => {
        changed.push('a');
        return slow.promise;
      },
      fail,
    ];
    const engine = {
      watch: () => ({ findChanges: async () => ({ instanceIds: changed.splice(0), cursor: 0, hasMore: false }) }),
      readHistory: async () => readings.shift()?.() ?? { events: [{ ...result, at: Date.now() }] },
    };
    const type = { name: 'claims', label: 'Claims', settings: {}, abilities: () => ({ writes: [], pollMs: 20 }) };
    const { admin, sql } = await ownBus({ sourceTypes: [{ ...type, open: () => engine }] });
    const connector = await admin.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: 'http://127.0.0.1' },
    });
    await admin.post(SOURCES, { name: 'n', type: 'claims', connectorId: connector.id });

    await until(async () => (await sql('select from zenith_bus.source_problems where tries = 2')).length);
    slow.resolve({ events: [] });
    await expect.poll(() => admin.total(EVENTS)).toBe(1);
  });
});
