import { Webhook } from 'standardwebhooks';
import { expect, it } from 'vitest';
import { verifySignature } from '../../src/verify.ts';
import { approval } from '../support/approval.js';
import { receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { inTurn } from '../support/server.js';
import { until } from '../support/wait.js';

const withForm = (eventId, formData) =>
  taskEvent({ eventId, instance: { title: 't', status: 'running', initiatorId: 1, formData } });
const pathOf = ({ id }, rest = '') => `${SUBSCRIPTIONS}/${id}${rest}`;
const ALWAYS = { startAt: '2020-01-01', endAt: '2100-01-01' };

describeStore('subscription options', () => {
  const bus = useBus({ retryBaseMs: 5 });

  it("ordering holds an instance's later events behind a dead one, and only those, and says so", async () => {
    const { api, server } = await subscribed(bus, ({ json }) => (json.eventId === 'a1' ? 500 : 200), {
      ordering: 'instance',
    });
    await api.publish(['a1', 'a2', 'b1', 'a3', 'b2'].map((eventId) => taskEvent({ eventId, instanceId: eventId[0] })));
    await api.untilRecords({}, 3);
    await api.untilDispatched();
    const [dead] = await api.jobs({ status: 'dead' });
    expect(await api.jobs({ status: 'pending' })).toMatchObject([
      { eventId: 'a3', heldByJobId: dead.id },
      { eventId: 'a2', heldByJobId: dead.id },
    ]);

    await api.post(`${JOBS}/${dead.id}/resolve`, { note: 'arrived' });
    await api.untilIdle();
    const arrived = (instance) => server.eventIds().filter((eventId) => eventId.startsWith(instance));
    expect([arrived('a'), arrived('b')]).toEqual([
      ['a1', 'a2', 'a3'],
      ['b1', 'b2'],
    ]);
  });

  it('ordering sends a long run one at a time, through refusals', async () => {
    let requests = 0;
    const { api, server } = await subscribed(bus, () => (++requests % 50 === 0 ? 400 : 200), { ordering: 'instance' });
    const published = await api.publish(taskEvents(150, { instanceId: 1 }));
    await api.untilIdle();
    expect(server.eventIds().filter((_id, index) => (index + 1) % 50 !== 0)).toEqual(published);
    expect(server.mostOpen).toBe(1);
  });

  it('a filter passes what matches, drops what lacks the field, and makes a dead job of any other error', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, {
      filter: 'instance.formData.amount > 10000',
    });
    const earlier = approval({ formData: { amount: 20_000 } });
    await api.publish([
      withForm('large', { amount: 10_000.5 }),
      withForm('small', { amount: 10_000 }),
      withForm('null', { amount: null }),
      withForm('text', { amount: '20000' }),
      taskEvent({ eventId: 'no-instance' }),
      earlier.created(),
      { ...earlier.task('approved', 1, 1), eventId: 'by-copy' },
    ]);
    await api.untilIdle();
    expect(server.eventIds().sort()).toEqual(['by-copy', 'large']);
    const [dead, ...others] = await api.records({ jobStatus: 'dead' });
    expect([dead, others]).toMatchObject([
      { eventId: 'text', deadReason: 'permanent', errorMessage: expect.stringContaining('no such overload') },
      [],
    ]);

    await api.put(pathOf(subscription), { filter: 'double(instance.formData.amount) > 10000' });
    await api.post(`${DELIVERIES}/${dead.id}/retry`);
    expect((await server.untilRequests(3))[2].json.eventId).toBe('text');
  });

  it.each([
    'instance.formData.amount >',
    'amount > 1',
    '"text"',
    'event.comment.matches("(a+)+$")',
    'event.rows.all(a, event.rows.exists(b, a == b))',
    'cel.bind(a, event.comment + event.comment, a == "")',
  ])('the filter %s is refused on saving', async (filter) => {
    const body = { name: 'n', events: ['task.approved'], url: 'http://127.0.0.1/', filter };
    expect((await bus.admin.request('POST', SUBSCRIPTIONS, body)).issues).toMatchObject([{ path: 'filter' }]);
  });

  it('a filter whose loop would take minutes is stopped, and its job goes dead', async () => {
    const { api, server } = await subscribed(bus, undefined, {
      filter: 'instance.formData.rows.all(row, row in instance.formData.rows)',
    });
    await api.publish(withForm('short', { rows: [1, 2] }));
    await server.untilRequests(1);
    await api.publish(withForm('long', { rows: [...Array(120_000).keys()] }));
    expect(await api.untilJobs({ status: 'dead' })).toMatchObject([
      { eventId: 'long', errorMessage: expect.stringContaining('took longer') },
    ]);
  });

  it('successWhen retries a failure inside a 200, and parks what it cannot judge', async () => {
    const answers = inTurn({ body: { code: 500 } }, { body: { code: 0 } }, { body: '<html>' }, { body: { other: 1 } });
    const { api, server } = await subscribed(bus, answers, { successWhen: 'response.body.code == 0' });
    await api.publish();
    expect(await api.untilRecords({ jobStatus: 'success' }, 2)).toMatchObject([
      { status: 'success' },
      { status: 'failed', responseStatus: 200, responseBody: '{"code":500}' },
    ]);
    await api.publish(taskEvents(2));
    await api.untilJobs({ deadReason: 'unconfirmed' }, 2);
    expect(server.requests).toHaveLength(4);
  });

  it('confirmUrl resolves what was applied, sends again what was not, and gives up after 8 other answers', async () => {
    const confirm = await receiver(
      ({ json }) =>
        ({ yes: { body: { applied: true } }, no: { body: { applied: false } }, vague: { body: { applied: 'false' } } })[
          json.eventId
        ],
    );
    const fields = { confirmUrl: confirm.url, secret: 's', headers: { Token: 'for the other server' } };
    const { api, server } = await subscribed(bus, inTurn(500, 500, 500, 200), fields);
    await api.publish(['yes', 'no', 'vague'].map((eventId) => taskEvent({ eventId })));
    const asksAbout = (eventId) => confirm.requests.filter(({ json }) => json.eventId === eventId);
    await until(() => asksAbout('vague').length === 8);

    // Another job's question comes later than a ninth would have.
    server.answer = () => 500;
    await bus.sql('update zenith_bus.confirmations set due_at = now()');
    const other = await subscribed(bus, () => 500, fields);
    await other.api.publish(taskEvent({ eventId: 'yes' }));
    await until(() => asksAbout('yes').length === 2);

    expect(asksAbout('vague')).toHaveLength(8);
    expect(server.eventIds().slice(3)).toEqual(['no']);
    const [vague, no, yes] = await api.jobs({ jobType: 'webhook_delivery' });
    expect([yes, no, vague]).toMatchObject([
      { status: 'success', repairs: [{ action: 'resolve' }] },
      { status: 'success', generation: 2 },
      { deadReason: 'unconfirmed' },
    ]);
    const [{ raw, headers }] = asksAbout('no');
    expect(verifySignature({ body: raw, header: headers['x-zenith-signature'], secret: 's' })).toEqual({
      eventId: 'no',
      operationKey: no.operationKey,
    });
    expect(headers).not.toHaveProperty('token');
  });

  it('the standardwebhooks package verifies deliveries: by both secrets during a rotation, and then by the new one only', async () => {
    const { api, server, subscription } = await subscribed(bus, undefined, { standardWebhooks: true });
    const reveal = () => api.get(pathOf(subscription, '/secret'));
    const passes = (check) => {
      try {
        return Boolean(check());
      } catch {
        return false;
      }
    };
    async function verifiedBy(...secrets) {
      const before = server.requests.length;
      await api.publish();
      const { body, headers } = (await server.untilRequests(before + 1)).at(-1);
      return secrets.map(({ secret, standardSecret }) => [
        passes(() => verifySignature({ body, header: headers['x-zenith-signature'], secret })),
        passes(() => new Webhook(standardSecret).verify(body, headers)),
      ]);
    }

    const old = await reveal();
    const { previousSecretUntil } = await api.post(pathOf(subscription, '/rotate-secret'));
    expect(Date.parse(previousSecretUntil) - Date.now()).toBeGreaterThan(23 * 3_600_000);
    const fresh = await reveal();
    expect(await verifiedBy(old, fresh)).toEqual([
      [true, true],
      [true, true],
    ]);
    const { body, headers } = server.requests[0];
    expect(
      verifySignature({ body, header: headers['x-zenith-signature'].split(',', 2).join(), secret: fresh.secret }),
    ).toBeTruthy();

    // A second rotation does not cut the first one's grace short.
    const again = await api.post(pathOf(subscription, '/rotate-secret'), { graceSec: 1 });
    expect(again.previousSecretUntil).toBe(previousSecretUntil);
    const newest = await reveal();
    await expect
      .poll(() => verifiedBy(old, fresh, newest))
      .toEqual([
        [true, true],
        [false, false],
        [true, true],
      ]);

    const byHand = await api.put(pathOf(subscription), { secret: 'set-by-hand' });
    expect(byHand.previousSecretUntil).toBe(null);
    expect(await verifiedBy(old, newest, await reveal())).toEqual([
      [false, false],
      [false, false],
      [true, true],
    ]);
  });

  it('backfill sends, once, the stored events that match and never had a job', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    await (await bus.tenant()).publish(withForm('foreign', { amount: 2 }));
    await api.publish([
      withForm('missed', { amount: 2 }),
      withForm('small', { amount: 1 }),
      { ...withForm('old', { amount: 2 }), occurredAt: '2019-01-01' },
      taskEvent({ type: 'task.urged' }),
    ]);
    await api.untilIdle();
    const subscription = await api.subscribe(server.url, { filter: 'instance.formData.amount > 1' });
    await api.publish(withForm('had', { amount: 2 }));
    await api.untilIdle();

    const backfill = (more) => api.post(pathOf(subscription, '/backfill'), { ...ALWAYS, ...more });
    for (const dryRun of [true, false])
      expect(await backfill({ dryRun })).toEqual({ count: 1, skipped: { filteredOut: 1 }, cursor: null });
    expect((await backfill()).count).toBe(0);
    await api.untilIdle();
    expect(server.eventIds()).toEqual(['had', 'missed']);
  });

  it('backfill goes 500 a call, at the pace of a replay', async () => {
    const [api, server] = [await bus.tenant(), await receiver()];
    await api.publish(taskEvents(510));
    await api.untilIdle();
    const subscription = await api.subscribe(server.url);
    await api.post(pathOf(subscription, '/pause'));
    const { count, cursor } = await api.post(pathOf(subscription, '/backfill'), ALWAYS);
    expect([count, await api.post(pathOf(subscription, '/backfill'), { ...ALWAYS, cursor })]).toEqual([
      500,
      { count: 10, skipped: {}, cursor: null },
    ]);
    const [{ seconds }] = await bus.sql(
      'select extract(epoch from max(run_at) - min(run_at))::float8 as seconds from zenith_bus.workflow_jobs where subscription_id = $1',
      subscription.id,
    );
    expect(seconds).toBeGreaterThan(25.4);
  });
});
