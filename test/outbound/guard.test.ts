import { expect, it } from 'vitest';
import { receiver, useBus } from '../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const REFUSED = {
  status: 400,
  error: 'address_refused',
  message: expect.stringContaining('ZENITH_OUTBOUND_ALLOWED_HOSTS'),
};

describeStore('the address guard', () => {
  const names = new Map([['localhost', '127.0.0.1']]);
  const resolver = async (host) => {
    if (names.has(host)) return [{ address: names.get(host), family: 4 }];
    throw Object.assign(new Error('not found'), { code: 'ENOTFOUND' });
  };
  const bus = useBus({ allowedHosts: ['127.0.0.2'], resolver });

  it.each(['127.0.0.1', '127.1', '2130706433', '0x7f000001', '[::ffff:127.0.0.1]', 'localhost', 'LOCALHOST.'])(
    'refuses to save %s',
    async (host) => {
      const [api, server] = [await bus.tenant(), await receiver()];
      const url = `http://${host}:${server.port}/`;
      expect(await api.request('POST', SUBSCRIPTIONS, { name: 'n', events: ['task.approved'], url })).toMatchObject(
        REFUSED,
      );
      const connector = { name: 'n', code: 'n', type: 'http', config: { baseUrl: url } };
      expect(await api.request('POST', CONNECTORS, connector)).toMatchObject(REFUSED);
      expect(server.connections).toBe(0);
    },
  );

  it('saves a name that does not resolve yet, with a warning', async () => {
    const api = await bus.tenant();
    expect((await api.subscribe('http://later.test/')).warnings).toEqual([expect.stringContaining('later.test')]);
  });

  it('checks the address dialled, so a name that changes after saving leads nowhere', async () => {
    const api = await bus.tenant();
    const forbidden = await receiver();
    const allowed = await receiver(() => ({ headers: { Connection: 'close' } }), {
      host: '127.0.0.2',
      port: forbidden.port,
    });
    names.set('moving.test', '127.0.0.2');
    const { id } = await api.subscribe(`http://moving.test:${allowed.port}/`);
    expect((await api.post(`${SUBSCRIPTIONS}/${id}/test`)).ok).toBe(true);

    names.set('moving.test', '127.0.0.1');
    expect(await api.post(`${SUBSCRIPTIONS}/${id}/test`)).toMatchObject({ ok: false, error: REFUSED.message });
    await api.publish();
    expect(await api.untilRecords()).toMatchObject([
      { jobStatus: 'dead', deadReason: 'permanent', errorCode: 'address_refused' },
    ]);
    expect(forbidden.connections).toBe(0);
  });

  it('checks a literal address at each send too, as when the allow-list has shrunk', async () => {
    const [api, forbidden] = [await bus.tenant(), await receiver()];
    const { id } = await api.subscribe(`http://127.0.0.2:${forbidden.port}/`);
    await bus.sql(
      'update zenith_bus.subscriptions set url = $1 where id = $2',
      `http://[::ffff:7f00:1]:${forbidden.port}/`,
      id,
    );
    await api.publish();
    expect(await api.untilRecords()).toMatchObject([{ deadReason: 'permanent', errorCode: 'address_refused' }]);
    expect(forbidden.connections).toBe(0);
  });

  it('checks the final address when a connector is saved into a subscription', async () => {
    const api = await bus.tenant();
    names.set('erp.test', '127.0.0.2');
    const { id } = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: 'http://erp.test/' },
    });
    names.set('erp.test', '127.0.0.1');
    const body = { name: 'n', events: ['task.approved'], url: '/hooks', connectorId: id };
    expect(await api.request('POST', SUBSCRIPTIONS, body)).toMatchObject(REFUSED);
  });
});
