// Bodies in XML and as forms, the bodies of tests, and failures inside a 2xx.

import { expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { approval } from '../support/approval.js';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, INSTANCES, JOBS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { inTurn } from '../support/server.js';

const RULES = '/api/workflows/automations';
const XML = {
  bodyFormat: 'xml',
  bodyTemplate: '<pay to="{{formData.to}}">{{formData.sum | times: 100 | round}}</pay>',
};
const FORM = { bodyFormat: 'form', bodyTemplate: { to: '{{formData.to}}', sum: '{{formData.sum | round: 2}}' } };
const [AS_XML, AS_FORM] = ['<pay to="A&amp;B">15120</pay>', 'to=A%26B&sum=151.20'];
const events = ['instance.approved'];
const approved = () => approval({ formData: { to: 'A&B', sum: 151.20000000000002 } }).ended('approved');
const sent = ({ headers, body }) => [headers['content-type'].split(';')[0], body];

describeStore('a body', () => {
  const bus = useBus();

  it.each([
    [XML, 'application/xml', AS_XML, 'xml'],
    [FORM, 'application/x-www-form-urlencoded', AS_FORM, 'txt'],
  ])('is sent, previewed, recorded and exported in its format: %#', async (options, type, body, extension) => {
    const { api, server } = await subscribed(bus, undefined, { events, secret: 's', ...options });
    const actions = [{ type: 'webhook', url: server.url, ...options }];
    await api.post(RULES, { name: 'n', definitionId: 'purchase', trigger: 'approved', actions });
    const event = approved();
    await api.publish(event);
    await api.untilIdle();
    expect(server.requests.map(sent)).toEqual(Array(2).fill([type, body]));

    const header = server.requests.map(({ headers }) => headers['x-zenith-signature']).find(Boolean);
    expect(verifySignature({ body, header, secret: 's' })).toBe(body);

    const [[record], [run]] = [await api.records(), await api.list(`${RULES}/runs`)];
    expect([
      (await api.get(`${DELIVERIES}/${record.id}`)).payload,
      (await api.get(`${RULES}/runs/${run.id}`)).requestBody,
      (await api.post(`${SUBSCRIPTIONS}/preview`, { events, ...options })).body,
    ]).toEqual([body, body, body]);
    // The zip is not compressed.
    const { text } = await api.request('GET', `${INSTANCES}/${event.instanceId}/export`);
    expect(text).toContain(`sent/${record.jobId}-${record.id}.${extension}${body}`);
  });

  it('that may have arrived is repeated in the format that it had', async () => {
    const { api, server, subscription } = await subscribed(bus, inTurn(500, 200), { events, ...XML });
    await api.publish(approved());
    const [job] = await api.untilJobs({ deadReason: 'unconfirmed' });
    await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, FORM);
    await api.post(`${JOBS}/${job.id}/retry`);
    expect((await server.untilRequests(2)).map(sent)).toEqual(Array(2).fill(['application/xml', AS_XML]));
  });

  it('must fit its format, also when only one of the two changes, and is JSON in a feed', async () => {
    const { api, subscription } = await subscribed(bus, undefined, XML);
    const refused = async (method, path, body) => (await api.request(method, path, body)).issues?.[0].path;
    for (const change of [{ bodyFormat: 'json' }, { bodyTemplate: '{}' }, { bodyTemplate: null }])
      expect(await refused('PUT', `${SUBSCRIPTIONS}/${subscription.id}`, change)).toBe('bodyTemplate');
    expect(await refused('POST', SUBSCRIPTIONS, { name: 'n', events, mode: 'pull', ...XML })).toBe('bodyFormat');
  });

  it('of a test names nothing real, is marked by a header, and can be seen first', async () => {
    const bodyTemplate = {
      id: '{{instanceId}}',
      task: '{{event.task.id}}',
      by: '{{initiatorId}}',
      sum: '{{formData.金额}}',
    };
    const { api, server, subscription } = await subscribed(bus, undefined, { bodyTemplate });
    const path = `${SUBSCRIPTIONS}/${subscription.id}`;
    const expected = { id: 0, task: 0, by: 0, sum: null };
    expect([await api.get(`${path}/test-body`), server.requests]).toEqual([{ body: expected }, []]);
    await api.post(`${path}/test`, {});
    await api.put(path, { bodyTemplate: null });
    await api.post(`${path}/test`, {});
    await api.publish();
    const requests = await server.untilRequests(3);
    expect(requests.map(({ headers }) => headers['x-zenith-test'])).toEqual(['1', '1', undefined]);
    expect([requests[0].json, requests[1].json.instanceId, requests[1].json.instance.formData]).toEqual([
      expected,
      0,
      {},
    ]);
  });

  it('of a 200 that reports a failure parks the job, unless successWhen judges it', async () => {
    const login = () => ({ body: { code: 401, message: '请登录' } });
    const [server, host] = [await receiver(login), await receiver(login)];
    const { admin } = await ownBus({ hostUrl: host.url, hostSecret: 's' });
    await admin.subscribe(server.url, { events });
    await admin.subscribe(server.url, { events, successWhen: 'response.body.code == 401' });
    const actions = [{ type: 'webhook', url: server.url }];
    await admin.post(RULES, { name: 'n', definitionId: 'purchase', trigger: 'approved', actions });
    await admin.publish(approval({ bizType: 'order' }).ended('approved'));
    await admin.untilIdle();
    const parked = await admin.jobs({ deadReason: 'unconfirmed', errorCode: 'failure_in_body' });
    expect(parked.map(({ jobType, errorMessage }) => [jobType, errorMessage.includes('successWhen')]).sort()).toEqual([
      ['automation_action', true],
      ['bridge_call', false],
      ['webhook_delivery', true],
    ]);
    expect(await admin.jobs({ subscriptionId: 2 })).toMatchObject([{ status: 'success' }]);
  });
});
