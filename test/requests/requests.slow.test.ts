// Body templates, and the options that subscriptions and automations share.
import { describe, expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { CONNECTORS, DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { hang, inTurn } from '../support/server.js';
import { deferred, until } from '../support/wait.js';

const RULES = '/api/workflows/automations';
const PREVIEW = `${SUBSCRIPTIONS}/preview`;

const instanceOf = (formData) => ({ title: '采购', status: 'approved', initiatorId: 7, serialNo: 'CG-1', formData });
const approved = (formData, fields) => ({
  ...{ type: 'instance.approved', instanceId: 1, definitionId: 1, instance: instanceOf(formData) },
  ...fields,
});
const bodiesOf = (server) => server.requests.map(({ body }) => body);

describeStore('requests', () => {
  const bus = useBus();
  const payloadsOf = async (api, records) =>
    Promise.all(records.toReversed().map(async ({ id }) => (await api.get(`${DELIVERIES}/${id}`)).payload));

  it('a template shapes the body, which is signed and recorded', async () => {
    const bodyTemplate = {
      no: '{{serialNo}}',
      day: "{{event.occurredAt | date: 'yyyyMMdd'}}",
      rows: {
        $each: '{{formData.items}}',
        $as: { line: '{{position}}', id: '{{item.id}}', fen: '{{item.price | times: 100}}' },
      },
    };
    const { api, server } = await subscribed(bus, undefined, {
      events: ['instance.approved'],
      bodyTemplate,
      secret: 's',
    });
    const event = JSON.stringify(
      approved({ items: [{ id: 0, price: 19.99 }] }, { occurredAt: '2026-03-08T16:00:00Z' }),
    );
    await api.publish(event.replace('"id":0', '"id":9007199254740993'));
    const [{ body, headers }] = await server.untilRequests(1);
    expect(body).toBe('{"no":"CG-1","day":"20260309","rows":[{"line":1,"id":9007199254740993,"fen":1999}]}');
    expect(verifySignature({ body, header: headers['x-zenith-signature'], secret: 's' })).toMatchObject({ no: 'CG-1' });
    const [{ id }] = await api.untilRecords();
    expect((await api.request('GET', `${DELIVERIES}/${id}`)).text).toContain(`"payload":${body}`);
  });

  const [FIRST, SECOND] = ['{"v":1}', '{"v":2}'];
  describe.each([
    ['changed', FIRST, SECOND],
    ['added', null, SECOND],
    ['removed', FIRST, null],
  ])('a template that is %s', (_name, before, after) => {
    async function attemptAround(firstStatus, editsInFlight) {
      const edited = deferred();
      const answer = inTurn(() => (editsInFlight ? edited.promise.then(() => firstStatus) : firstStatus), 400, 200);
      const { api, server, subscription } = await subscribed(bus, answer, { bodyTemplate: before, maxAttempts: 1 });
      const [eventId] = await api.publish();
      await (editsInFlight ? server.untilRequests(1) : api.untilRecords());
      await api.put(`${SUBSCRIPTIONS}/${subscription.id}`, { bodyTemplate: after });
      edited.resolve();
      for (const count of [1, 2]) await api.post(`${DELIVERIES}/${(await api.untilRecords({}, count))[0].id}/retry`);
      const records = await api.untilRecords({}, 3);
      expect(await payloadsOf(api, records)).toEqual(server.requests.map(({ json }) => json));
      const bodies = bodiesOf(server).map((body) => (body.includes(eventId) ? null : body));
      return { api, server, records, bodies };
    }

    it('applies to the next attempt after a refusal', async () => {
      expect((await attemptAround(400)).bodies).toEqual([before, after, after]);
    });

    it.each([false, true])('never applies to a job that may have arrived (in flight: %s)', async (editsInFlight) => {
      const { api, server, records, bodies } = await attemptAround(500, editsInFlight);
      expect(bodies).toEqual([before, before, before]);
      // A redelivery has a key of its own.
      await api.post(`${DELIVERIES}/${records[0].id}/replay`);
      expect((await server.untilRequests(4))[3].body).toEqual(after ?? expect.stringContaining('task.approved'));
    });
  });

  it('a task event reads its instance as it was then, however late it is sent', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { bodyTemplate: '["{{formData.amount}}"]' });
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    const round = (amount) => [approved({ amount }, { type: 'instance.created' }), taskEvent({ instanceId: 1 })];
    await api.publish([...round(25800), ...round(19800)]);
    await api.untilDispatched();
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/resume`);
    await server.untilRequests(2);
    await api.publish(round(5));
    await server.untilRequests(3);
    expect(bodiesOf(server).sort()).toEqual(['[19800]', '[25800]', '[5]']);
  });

  it('a late event does not change which instance a task event reads', async () => {
    const { api, server } = await subscribed(bus, undefined, { bodyTemplate: '["{{formData.amount}}"]' });
    const at = (hour, event) => ({ ...event, occurredAt: `2026-03-09 ${hour}:00` });
    const created = (amount) => approved({ amount }, { type: 'instance.created' });
    await api.publish([at(12, created(19800)), at(11, created(25800)), at(13, taskEvent({ instanceId: 1 }))]);
    expect((await server.untilRequests(1))[0].json).toEqual([19800]);
  });

  it('retention keeps the instance that a dead job would read', async () => {
    const own = await ownBus({ retentionDays: 0.3 / 86_400 });
    const fields = { bodyTemplate: '["{{formData.amount}}"]', maxAttempts: 1 };
    const { api, server } = await subscribed(own, inTurn(400, 200), fields);
    const created = (amount) => approved({ amount }, { type: 'instance.created' });
    await api.publish([created(25800), taskEvent({ instanceId: 1 }), created(99000)]);
    await until(async () => (await api.total(EVENTS)) <= 2);
    await api.post(`${DELIVERIES}/${(await api.untilRecords())[0].id}/retry`);
    await until(async () => (await api.total(EVENTS)) === 0);
    expect(bodiesOf(server)).toEqual(['[25800]', '[25800]']);
  });

  it("one tenant's confirmUrl that hangs leaves room for another's", async () => {
    const own = await ownBus({ deliveryTimeoutMs: 600_000 });
    async function inDoubt(count, answer) {
      const [api, server] = [await own.tenant(), await receiver((request) => (request.url === '/' ? 500 : answer()))];
      for (let made = 0; made < count; made += 1) await api.subscribe(server.url, { confirmUrl: `${server.url}/ask` });
      await api.publish();
      return { api, server };
    }
    const slow = await inDoubt(40, hang);
    await slow.api.untilJobs({ status: 'dead' }, 40);
    await slow.server.untilRequests(40 + 16);
    const quick = await inDoubt(1, () => ({ body: { applied: true } }));
    await quick.api.untilJobs({ jobType: 'webhook_delivery', status: 'success' });
    expect(slow.server.requests).toHaveLength(40 + 16);
  });

  it('a missing field or a body over 4 MiB fails by name, and a large one under it is sent', async () => {
    const bodyTemplate = { $each: '{{formData.rows}}', $as: '{{formData.text}}' };
    const { api, server } = await subscribed(bus, undefined, { events: ['instance.approved'], bodyTemplate });
    const text = 'x'.repeat(100_000);
    const forms = [{ rows: [1] }, { rows: Array(42).fill(1), text }, { rows: Array(41).fill(1), text }];
    await api.publish(forms.map((form, instanceId) => approved(form, { instanceId })));
    expect((await api.untilRecords({}, 3)).sort((a, b) => a.instanceId - b.instanceId)).toMatchObject([
      { deadReason: 'permanent', errorMessage: 'The variable {{formData.text}} is missing' },
      { deadReason: 'permanent', errorMessage: expect.stringContaining('4 MiB') },
      { status: 'success' },
    ]);
    expect(server.requests.map(({ json }) => json.length)).toEqual([41]);
  });

  it("a test sends the template, with null for the user's own fields", async () => {
    const bodyTemplate = { id: '{{eventId}}', no: '{{serialNo}}', amount: '{{formData.金额 | times: 100}}' };
    const { api, server, subscription } = await subscribed(bus, undefined, { bodyTemplate });
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/test`);
    expect(server.requests[0].json).toEqual({ id: expect.stringMatching(/^test-/), no: 'TEST', amount: null });
  });

  it('the preview names the fields that no event has, and sees only what its caller may', async () => {
    const [api, other] = [await bus.tenant(), await bus.tenant()];
    await other.publish(approved({ amout: 1 }));
    const [eventId] = await api.publish(
      [5000, 20, undefined].map((amount) => approved({ amount, items: [{ qty: 1 }] })),
    );
    const events = ['instance.approved'];
    const rows = { $each: '{{formData.items}}', $as: '{{item.qyt ?? 0}}' };
    const draft = {
      events,
      filter: 'instance.formData.amount > 100',
      bodyTemplate: { n: '{{formData.amount}}', rows },
    };
    expect(await api.post(PREVIEW, draft)).toEqual({
      ...{ tried: 3, matched: 1, missingFields: ['item.qyt'], failed: 0, error: null },
      ...{ eventId, body: { n: 5000, rows: [0] } },
    });
    expect(await api.post(PREVIEW, { events, bodyTemplate: '["{{formData.amout}}", "{{bizId}}"]' })).toMatchObject({
      ...{ matched: 3, missingFields: ['formData.amout', 'bizId'], failed: 3, body: null },
    });
    expect(await api.post(PREVIEW, { events, filter: "instance.formData['amout'] > 1" })).toMatchObject({
      ...{ matched: 0, missingFields: ['instance.formData.amout'] },
    });
    expect(await api.request('POST', PREVIEW, { events, bodyTemplate: '["{{titel}}"]' })).toMatchObject({
      issues: [{ path: 'bodyTemplate' }],
    });
    for (const permission of ['workflow:event:view', 'workflow:event-subscription:view']) {
      const narrow = await bus.tenant([permission], api.tenantId);
      expect((await narrow.request('POST', PREVIEW, draft)).status).toBe(403);
    }
  });

  describe('of an automation', () => {
    async function run(answer, fieldsFor, onBus = bus) {
      const [api, server] = [await onBus.tenant(), await receiver(answer)];
      const actions = [
        { type: 'webhook', url: server.url, bodyTemplate: '{"no": "{{serialNo}}"}', ...fieldsFor(server) },
      ];
      const rule = await api.post(RULES, { name: 'erp', definitionId: 1, trigger: 'approved', actions });
      await api.publish(approved({}, { occurredAt: '2026-03-08T16:00:00Z' }));
      const untilRun = async (status) => {
        const [{ id }] = await api.untilJobs({ jobType: 'automation_action', status });
        return api.get(`${JOBS}/${id}`);
      };
      return { api, server, rule, untilRun };
    }

    it('see a refusal inside a 200, and show what they sent', async () => {
      const answer = inTurn({ body: { code: 7 } }, { body: { code: 0 } });
      const { api, untilRun } = await run(answer, () => ({ successWhen: 'response.body.code == 0' }));
      const { id, attempts } = await untilRun('success');
      expect(attempts).toMatchObject([{ errorCode: 'success_when_false' }, { status: 'success' }]);
      expect((await api.get(`${RULES}/runs/${id}`)).requestBody).toEqual({ no: 'CG-1' });
      const viewer = await bus.tenant(['workflow:automation:view'], api.tenantId);
      expect((await viewer.get(`${RULES}/runs/${id}`)).requestBody).toBeNull();
    });

    it('are repeated under one key while the rule says that the receiver deduplicates', async () => {
      const edited = deferred();
      const answer = inTurn(500, () => edited.promise.then(() => 500));
      const { api, server, rule, untilRun } = await run(answer, () => ({ receiverDeduplicates: true }));
      const [first, second] = await server.untilRequests(2);
      expect(second.headers['x-idempotency-key']).toBe(first.headers['x-idempotency-key']);
      await api.put(`${RULES}/${rule.id}`, { actions: [{ ...rule.actions[0], receiverDeduplicates: false }] });
      edited.resolve();
      expect(await untilRun('dead')).toMatchObject({ deadReason: 'unconfirmed' });
      expect(server.requests).toHaveLength(2);
    });

    it('are confirmed by the receiver, at a URL whose query stays secret', async () => {
      const asked = deferred();
      const answer = ({ url }) => (url === '/' ? 500 : asked.promise.then(() => ({ body: { applied: true } })));
      const { api, server, rule, untilRun } = await run(answer, ({ url }) => ({
        confirmUrl: `${url}/ask?key=secret-1`,
      }));
      expect(rule.actions[0].confirmUrl).toBe(`${server.url}/ask?key=****`);
      asked.resolve();
      const { operationKey } = await untilRun('success');
      expect(server.requests).toMatchObject([{ url: '/' }, { url: '/ask?key=secret-1', json: { operationKey } }]);

      await api.put(`${RULES}/${rule.id}`, { actions: rule.actions });
      await api.publish(approved({}));
      expect((await server.untilRequests(4))[3].url).toBe('/ask?key=secret-1');
    });

    it("keep their bytes when the service's time zone changes", async () => {
      const first = await ownBus();
      const bodyTemplate = `["{{event.occurredAt | date: 'MM-dd'}}"]`;
      const { server, untilRun } = await run(
        inTurn(500, 200),
        ({ url }) => ({ bodyTemplate, url: `${url}/{{event.occurredAt | date: 'dd'}}` }),
        first,
      );
      const { id } = await untilRun('dead');
      await first.stop();
      const second = await ownBus({ database: first.database, timeZone: 'UTC' });
      await second.admin.post(`${JOBS}/${id}/retry`);
      await until(() => server.requests.length === 2);
      expect(bodiesOf(server)).toEqual(['["03-09"]', '["03-09"]']);
      expect(server.requests.map(({ url }) => url)).toEqual(['/09', '/09']);
    });

    it("cannot read a shared connector's replies", async () => {
      const [api, server] = [await bus.tenant(), await receiver()];
      const connector = { name: 's', code: 's', type: 'http', shared: true, config: { baseUrl: server.url } };
      const { id: connectorId } = await bus.admin.post(CONNECTORS, connector);
      const actions = [{ type: 'webhook', url: '/', connectorId, successWhen: 'response.body.code == 0' }];
      expect(
        await api.request('POST', RULES, { name: 'n', definitionId: 1, trigger: 'approved', actions }),
      ).toMatchObject({
        issues: [{ path: 'actions[0].successWhen' }],
      });
    });
  });
});
