// Puts a marker in every form value, message and secret, and reads every route with each single permission.
import { expect, it } from 'vitest';
import { PERMISSIONS } from '../../src/api/permissions.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { createOneOfEverything, MARK } from '../support/one-of-everything.js';
import { withChat } from '../support/with-chat.js';

const WORKFLOWS = '/api/workflows';
/** For each marker, the permissions that may show it. Each must, or the test would prove nothing. */
const SHOWN_TO = {
  FORMVALUE: ['workflow:event:view', 'workflow:event-delivery:view'],
  COMMENT: ['workflow:event:view', 'workflow:event-delivery:view'],
  OWNSECRET: ['workflow:event-subscription:secret'],
  CREDENTIAL: [],
};

/** As Slack and many error pages do, it answers with all that it was sent. */
const echo = ({ url, headers, body }) => ({
  status: url.includes('refuses') ? 400 : 200,
  body: { ok: true, url, headers, body },
});

async function fill(bus) {
  const api = await bus.tenant();
  const user = await bus.asUser({ sub: MARK, tenantId: api.tenantId, permissions: ['*'] });
  const [{ ids }, server] = [await createOneOfEverything(api, user), await receiver(echo)];
  const { app } = await withChat(api, 'slackApp');
  const { id: connectorId } = await api.post(CONNECTORS, {
    ...{ name: 'erp', code: 'erp', type: 'http', credentials: { token: 'CREDENTIAL-1' } },
    config: { baseUrl: server.url, authType: 'bearer', headers: { A: 'CREDENTIAL-2' }, query: { b: 'CREDENTIAL-3' } },
  });
  const bot = await api.post(CONNECTORS, {
    ...{ name: 'group', code: 'group', type: 'slack' },
    credentials: { webhookUrl: `${server.url}/refuses/CREDENTIAL-4` },
  });
  await api.post(`${WORKFLOWS}/bot-routes`, { name: 'n', connectorId: bot.id, events: ['instance.rejected'] });

  const events = ['instance.rejected'];
  const asNumber = '{{formData.salary | number}}';
  const own = { secret: 'xx-OWNSECRET-1-xxxxxxxx', headers: { C: 'OWNSECRET-2' }, events, maxAttempts: 1 };
  const { id } = await api.subscribe('/takes?d=OWNSECRET-3', { ...own, connectorId });
  await api.subscribe(`${server.url}/refuses`, own);
  await api.subscribe(server.url, { ...own, bodyTemplate: { a: asNumber } });
  await api.subscribe(server.url, { ...own, filter: 'bool(instance.formData.salary)' });
  await api.subscribe(server.url, { ...own, filter: 'instance.formData[instance.formData.salary] > 1' });
  await api.subscribe(server.url, { ...own, successWhen: 'response.body[response.body.body] == 1' });
  const call = { type: 'webhook', connectorId, headers: { E: 'CREDENTIAL-5' }, onFailure: 'continue' };
  const actions = [
    { ...call, url: '/takes/{{formData.salary}}?f=CREDENTIAL-6', bodyTemplate: { a: '{{formData.salary}}' } },
    { ...call, url: `/${asNumber}` },
    { type: 'sendMessage', title: 'n', content: '{{formData.salary}}' },
    { type: 'updateField', fields: { a: '{{formData.salary}}' } },
  ];
  await api.post(`${WORKFLOWS}/automations`, { name: 'n', definitionId: 'purchase', trigger: 'rejected', actions });
  await api.post(`${WORKFLOWS}/notification-templates`, { kind: 'result', locale: 'zh-CN', content: asNumber });

  const settings = { notifyChannels: { chat: true }, cardFields: ['salary'] };
  const flow = approval({ instanceId: 'marked', formData: { salary: 'FORMVALUE' }, settings });
  await api.publish([flow.created(), flow.task('created', 1, PEOPLE.finance)]);
  await expect.poll(() => JSON.stringify(app.cards)).toContain('FORMVALUE');
  const [eventId] = await api.publish({ ...flow.ended('rejected'), comment: 'COMMENT' });
  // In the order in which the workers lock them, or this could deadlock with the event's jobs.
  await bus.sql(`update zenith_bus.gates set max_attempts = 1
    where key in (select key from zenith_bus.gates order by key for no key update)`);
  await api.untilIdle();

  const idsOf = async (path) => (await api.list(path)).map((row) => row.id);
  const all = {
    ...Object.fromEntries(Object.entries(ids).map(([kind, each]) => [kind, [each]])),
    events: [eventId],
    instances: ['marked'],
    'event-subscriptions': [id],
    jobs: await idsOf(JOBS),
    connectors: await idsOf(CONNECTORS),
    automations: await idsOf(`${WORKFLOWS}/automations`),
    runs: await idsOf(`${WORKFLOWS}/automations/runs`),
    deliveries: (await api.records()).map((record) => record.id),
  };
  return { api, ids: all };
}

describeStore('a marker in every form value, message and secret', () => {
  it('is shown only with a permission for it, and never to another tenant', async () => {
    const bus = await ownBus({
      host: { updateField: ({ fields }) => Promise.reject(new Error(`Cannot take ${fields.a}`)) },
    });
    const { api, ids } = await fill(bus);
    const { paths } = await bus.as().request('GET', '/api/openapi.json');
    const urls = Object.entries(paths)
      .filter(([, { get }]) => get && get['x-access'] !== 'public')
      .flatMap(([path, { get }]) => {
        const [, before, kind, after] = /^(.*\/)([\w-]+)\/\{\w+\}(.*)$/.exec(path) ?? [];
        const own = kind ? (ids[kind] ?? [1]).map((id) => `${before}${kind}/${id}${after}`) : [path];
        return own.map((url) => ({ url, access: get['x-access'] }));
      });
    const [dead] = await api.jobs({ status: 'dead', jobType: 'message_send' });

    async function findMarkers(caller, permission) {
      const replies = [];
      // Another test shows that any other permission is refused.
      for (const { url } of urls.filter(({ access }) => !permission || [permission, 'authenticated'].includes(access)))
        replies.push([url, (await caller.request('GET', url)).text]);
      // A repair answers with its job.
      replies.push(['cancel', (await caller.request('POST', `${JOBS}/${dead.id}/cancel`, {})).text]);
      return Object.keys(SHOWN_TO).flatMap((marker) =>
        replies.filter(([, text]) => text.includes(marker)).map(([url]) => ({ marker, permission, url })),
      );
    }
    expect(await findMarkers(await bus.tenant())).toEqual([]);
    const found = [];
    for (const permission of PERMISSIONS)
      found.push(...(await findMarkers(await bus.tenant([permission], api.tenantId), permission)));
    expect(found.filter(({ marker, permission }) => !SHOWN_TO[marker].includes(permission))).toEqual([]);
    const shown = new Set(found.map(({ marker, permission }) => `${marker} ${permission}`));
    expect(shown.size).toBe(Object.values(SHOWN_TO).flat().length);
    expect(JSON.stringify(bus.logs)).not.toMatch(new RegExp(Object.keys(SHOWN_TO).join('|')));
  });
});
