// Edits of configuration lose nothing, and show no secret.
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { receiver, useBus } from '../support/bus.js';
import { CONNECTORS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const AUTOMATIONS = '/api/workflows/automations';
const ruleOf = (...urls) => ({
  name: 'n',
  definitionId: 'purchase',
  trigger: 'approved',
  actions: urls.map((url) => ({ type: 'webhook', url })),
});

describeStore('edits', () => {
  const bus = useBus();

  it.each([
    ['notification-policy', { locale: 'en' }, { kinds: { urge: { email: true } } }],
    ['recipients/7', { name: '张三' }, { email: 'a@example.com' }],
    ['sms-templates/7', { providerTemplate: 'T', name: 'a' }, { providerTemplate: 'T', params: ['title'] }],
    ['definitions/7', { name: 'a' }, { settings: { notifyInitiator: false } }],
  ])('two at once that make %s both hold', async (name, ...changes) => {
    for (let round = 0; round < 8; round += 1) {
      const [api, path] = [await bus.tenant(), `/api/workflows/${name}`];
      await Promise.all(changes.map((change) => api.put(path, change)));
      expect(await api.put(path, {})).toMatchObject(Object.assign({}, ...changes));
    }
  });

  it('keep a NUL in a key as they do in a value', async () => {
    const fieldLabels = { 'a\0': 'b\0', '\\u0000': '\ud800' };
    const { settings } = await (await bus.tenant()).put('/api/workflows/definitions/1', { settings: { fieldLabels } });
    expect(settings.fieldLabels).toEqual({ 'a\ufffd': 'b\ufffd', '\\u0000': '\ufffd' });
  });

  it("two at once of a user's preferences, and one in bulk of the recipient, all hold", async () => {
    const api = await bus.tenant();
    for (let sub = 1; sub <= 8; sub += 1) {
      const user = await bus.asUser({ sub, tenantId: api.tenantId });
      const preferences = { todo: { sms: false }, urge: { email: false } };
      await Promise.all([
        ...Object.entries(preferences).map(([kind, muted]) => user.put('/api/me/preferences', { [kind]: muted })),
        api.put('/api/workflows/recipients', [{ userId: sub, name: 'a' }]),
        api.put(`/api/workflows/recipients/${sub}`, { locale: 'en' }),
      ]);
      expect(await api.put(`/api/workflows/recipients/${sub}`, {})).toMatchObject({
        preferences,
        name: 'a',
        locale: 'en',
      });
    }
  });

  it('two at once that are each allowed, but not together, cannot both be saved', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    for (let round = 0; round < 8; round += 1) {
      const path = `${SUBSCRIPTIONS}/${(await api.subscribe(server.url)).id}`;
      const replies = await Promise.all(
        [{ signMode: 'none' }, { standardWebhooks: true }].map((change) => api.request('PUT', path, change)),
      );
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 400]);
    }
  });

  it("a URL's query values are encrypted and masked, and kept when the mask is sent back", async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    const url = `${server.url}/hook?access_token=query-secret&a=1&a=2&flag`;
    const masked = `${server.url}/hook?access_token=****&a=****&a=****&****`;
    const subscription = await api.subscribe(url, { confirmUrl: url });
    const rule = await api.post(AUTOMATIONS, ruleOf(`${url}&id={{instanceId}}`));
    expect(subscription).toMatchObject({ url: masked, confirmUrl: masked });
    expect(rule.actions[0].url.replace(/(?<=\*)[0-9a-f]{6}/g, '')).toBe(`${masked}&id={{instanceId}}`);

    const path = `${SUBSCRIPTIONS}/${subscription.id}`;
    await api.put(path, { ...subscription, url: `${masked}&b=3` });
    await api.put(`${AUTOMATIONS}/${rule.id}`, {
      ...rule,
      actions: [{ type: 'sendMessage', title: 't' }, ...rule.actions],
    });
    await api.publish([taskEvent(), approval({ instanceId: 'i' }).ended('approved')]);
    await api.untilIdle();
    expect(server.requests.map((request) => server.url + request.url).sort()).toEqual([`${url}&b=3`, `${url}&id=i`]);
    expect(await api.get(`${path}/secret`)).toMatchObject({ url: `${url}&b=3`, confirmUrl: url });

    for (const { tablename } of await bus.sql(`select tablename from pg_tables where schemaname = 'zenith_bus'`)) {
      expect(
        await bus.sql(`select 1 from zenith_bus.${tablename} t where t::text like '%query-secret%'`),
        tablename,
      ).toEqual([]);
    }
  });

  it('actions that differ only in their token can be moved, copied and removed', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    const urlOf = (token) => `${server.url}/send?key=${token}`;
    const {
      id,
      actions: [a, b],
    } = await api.post(AUTOMATIONS, ruleOf(urlOf('AAA'), urlOf('BBB')));
    async function sentAfterSaving(...actions) {
      await api.put(`${AUTOMATIONS}/${id}`, { actions });
      await api.publish(approval().ended('approved'));
      await api.untilIdle();
      return server.requests.splice(0).map(({ url }) => url.slice(-3));
    }
    expect(await sentAfterSaving(b, a, { ...a, bodyTemplate: '{}' })).toEqual(['BBB', 'AAA', 'AAA']);
    expect(await sentAfterSaving(b, { ...a, url: urlOf('CCC') })).toEqual(['BBB', 'CCC']);
    expect(await sentAfterSaving(b)).toEqual(['BBB']);
  });

  it('a bare token is masked whole, and a URL may have many references', async () => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    expect((await api.subscribe(`${url}/?c2VjcmV0MQ==&a={{secret}}`)).url).toBe(`${url}/?****&a=****`);
    const long = url + '/{{title}}'.repeat(100);
    expect((await api.post(AUTOMATIONS, ruleOf(long))).actions[0].url).toBe(long);
  });

  it('a masked query value does not follow a URL to another server, or stand for one of two', async () => {
    const [api, server, other] = [await bus.tenant(), await receiver(), await receiver()];
    const { id } = await api.subscribe(`${server.url}/?token=secret&a=1&a=2`);
    const rule = await api.post(AUTOMATIONS, ruleOf(`${server.url}/?token=secret&a=1&a=2`));
    for (const [url, why] of [
      [`${other.url}/?token=****`, 'another server'],
      [`${server.url}/?a=****`, 'enter it again'],
      [`${server.url}/?renamed=****`, 'enter it again'],
      [`${server.url}/?token=****new`, 'holds the mask'],
    ]) {
      const refusal = { status: 400, message: expect.stringContaining(why) };
      expect(await api.request('PUT', `${SUBSCRIPTIONS}/${id}`, { url })).toMatchObject(refusal);
      expect(await api.request('PUT', `${AUTOMATIONS}/${rule.id}`, ruleOf(url))).toMatchObject(refusal);
    }

    const connector = await api.post(CONNECTORS, {
      name: 'n',
      code: 'n',
      type: 'http',
      config: { baseUrl: server.url },
    });
    await api.subscribe('/hook?token=secret', { connectorId: connector.id });
    const moving = await api.request('PUT', `${CONNECTORS}/${connector.id}`, { config: { baseUrl: other.url } });
    expect(moving.error).toBe('connector_in_use');
  });

  it.each(['****newtoken', 'Bearer ****'])('the secret value %j is refused, wherever it is typed', async (value) => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    const subscription = { name: 'n', events: ['task.approved'], url };
    const connector = { name: 'n', code: 'n', type: 'http', config: { baseUrl: url } };
    for (const [path, body] of [
      [SUBSCRIPTIONS, { ...subscription, headers: { Token: value } }],
      [SUBSCRIPTIONS, { ...subscription, secret: value }],
      [CONNECTORS, { ...connector, config: { baseUrl: url, query: { token: value } } }],
      [CONNECTORS, { ...connector, credentials: { token: value } }],
      [AUTOMATIONS, { ...ruleOf(), actions: [{ type: 'webhook', url, headers: { Token: value } }] }],
    ]) {
      expect(await api.request('POST', path, body)).toMatchObject({
        status: 400,
        message: expect.stringContaining('mask'),
      });
    }
  });

  it('an event from SQL that is nested too deep loses its listeners', async () => {
    const api = await bus.tenant();
    const instance = {
      definitionSnapshot: { flowData: { nodes: [{ data: { nodeListeners: [{ headers: { a: 'hidden' } }] } }] } },
    };
    const deep = `${'['.repeat(500)}${']'.repeat(500)}`;
    await bus.sql(
      'select zenith_bus.publish($1)',
      JSON.stringify(taskEvent({ tenantId: api.tenantId, deep: 0, instance })).replace('"deep":0', `"deep":${deep}`),
    );
    await api.untilJobs({ errorCode: 'invalid_event' });
    const [{ unchecked }] = await bus.sql('select unchecked from zenith_bus.events where tenant_id = $1', api.tenantId);
    expect(unchecked).toContain(`${deep},"instance":{"definitionSnapshot":{"flowData":{"nodes":[{"data":{}}]}}}`);
  });
});
