// The examples of docs/reach-a-system.md, as they are printed but for addresses and credentials.
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { receiver, useBus } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { runSnippet, snippets } from '../support/docs.js';
import { describeWith } from '../support/needs.js';
import { CLIENT, startProvider } from '../support/oauth.js';
import { inTurn } from '../support/server.js';

const PAGE = 'docs/reach-a-system.md';
const [erp, vouchers, event, voucher, bank, payments, warehouse] = snippets(PAGE, 'json').map((code) =>
  JSON.parse(code),
);

describeWith(['openssl', 'initdb'], 'the guide reaches', () => {
  const bus = useBus();
  async function subscribe(api, connector, config, credentials, subscription) {
    const { id } = await api.post(CONNECTORS, {
      ...connector,
      config: { ...connector.config, ...config },
      credentials,
    });
    await api.post(SUBSCRIPTIONS, { ...subscription, connectorId: id });
  }

  it('an ERP', async () => {
    const [api, { tokenUrl }] = [await bus.tenant(), await startProvider()];
    const server = await receiver(inTurn({ body: { code: 7 } }, { body: { code: 0 } }));
    await subscribe(
      api,
      erp,
      { baseUrl: server.url, tokenUrl, clientId: CLIENT.id },
      { clientSecret: CLIENT.secret },
      vouchers,
    );
    await api.publish(event);
    expect(await api.untilRecords({}, 2)).toMatchObject([{ status: 'success' }, { responseBody: '{"code":7}' }]);
    expect(server.requests[1].json).toEqual(voucher);
  });

  it('a bank', async () => {
    const [api, authority] = [await bus.tenant(), newAuthority()];
    const server = await receiver(undefined, { ...authority.issue('bank'), ca: authority.cert, requestCert: true });
    const { cert: clientCert, key: clientKey } = authority.issue('bus');
    const config = { baseUrl: `https://127.0.0.1:${server.port}`, caCert: authority.cert };
    await subscribe(api, bank, config, { clientCert, clientKey }, payments);
    await api.publish({ ...event, instance: { ...event.instance, formData: { amount: 258.1 } } });
    expect((await server.untilRequests(1))[0].json).toEqual({ reference: 'CG-1001', fen: 25810 });
  });

  it('a warehouse', async () => {
    const [api, db] = [await bus.tenant(), new pg.Client(await newDatabase('postgres'))];
    await db.connect();
    onTestFinished(() => db.end());
    const { id } = await api.post(SUBSCRIPTIONS, warehouse);
    const { key } = await bus.tenant(['workflow:event-subscription:pull'], api.tenantId);
    for (const instanceId of ['9007199254740993', '2']) {
      await api.publish(JSON.stringify(event).replace('"instanceId":1001', `"instanceId":${instanceId}`));
      await (await runSnippet(PAGE, 'pullOnce', { db, busUrl: bus.url, id, key }, 'pullOnce'))();
    }
    const { rows } = await db.query("select event ->> 'instanceId' as id from approvals");
    expect(rows).toEqual([{ id: '9007199254740993' }, { id: '2' }]);
  });
});
