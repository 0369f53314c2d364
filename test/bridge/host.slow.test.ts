// Cards, the bridge and instance look-ups, through both forms of the host port.
import { expect, it, onTestFinished } from 'vitest';
import { createBus, HostRefusal } from '../../src/index.ts';
import { verifySignature } from '../../src/verify.ts';
import { approval, PEOPLE } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { ADMIN_KEY, ENCRYPTION_KEY, JOBS } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { deferred, until } from '../support/wait.js';

/** The same functions behind a loopback server, as a host in another language would offer them. */
async function overHttp(host) {
  const server = await receiver(async ({ raw, headers }) => {
    const { operation, input, ...call } = verifySignature({
      body: raw,
      header: headers['x-zenith-signature'],
      secret: 'host-secret',
    });
    if (!host[operation]) return 501;
    try {
      return { body: (await host[operation](input, call)) ?? {} };
    } catch (error) {
      return { status: error instanceof HostRefusal ? 422 : 500, body: { message: error.message } };
    }
  });
  // The host's URL is the operator's own, and needs no place on the allow-list.
  return { hostUrl: server.url, hostSecret: 'host-secret', allowedHosts: [] };
}

for (const [form, optionsFor] of [
  ['as functions', async (host) => ({ host })],
  ['over HTTP', overHttp],
]) {
  describeStore(`the host port ${form}`, () => {
    it('decides from a card as its user, once; a refusal reopens it, and an unknown outcome does not', async () => {
      const calls = [];
      const actOnTask = (input, { tenantId }) => {
        calls.push({ ...input, tenantId });
        if (input.comment === 'refuse') throw new HostRefusal('预算已冻结');
        if (input.comment === 'crash') throw new Error('connection lost');
      };
      const bus = await ownBus(await optionsFor({ actOnTask }));
      const [api, flow] = [await bus.tenant(), approval()];
      const user = await bus.asUser({ sub: PEOPLE.manager, tenantId: api.tenantId });
      await api.publish([
        flow.created(),
        flow.task('created', 1, PEOPLE.manager),
        flow.task('addSigned', 2, PEOPLE.manager),
      ]);
      await api.untilIdle();
      const [second, first] = await user.list('/api/me/cards');
      const act = ({ id }, decision, comment) => user.request('POST', `/api/me/cards/${id}/${decision}`, { comment });
      expect(first.actionable).toBe(true);

      expect((await act(first, 'reject', ' ')).issues).toMatchObject([{ path: 'comment' }]);
      expect(await act(first, 'approve', 'refuse')).toMatchObject({ status: 409, message: '预算已冻结' });
      const clicks = await Promise.all([act(first, 'approve'), act(first, 'approve'), act(first, 'approve')]);
      expect(clicks.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
      expect(calls[1]).toEqual({
        instanceId: flow.instanceId,
        formData: null,
        taskId: 1,
        userId: PEOPLE.manager,
        decision: 'approve',
        comment: null,
        tenantId: api.tenantId,
      });

      for (const _click of [1, 2]) expect((await act(second, 'reject', 'crash')).error).toBe('card_unconfirmed');
      expect(calls).toHaveLength(3);
      await api.publish(flow.ended('withdrawn'));
      await api.untilIdle();
      expect((await user.list('/api/me/cards')).map(({ kind, ending }) => [kind, ending])).toEqual([
        ['approval', 'instance.withdrawn'],
        ['approval', 'approved'],
      ]);
    });

    it('is asked once for each burst of events without their instance, and not waited for long', async () => {
      const asked = [];
      const getInstance = ({ instanceId }) => {
        asked.push(instanceId);
        if (instanceId === 'slow') return new Promise(() => {});
        return { instance: instanceId === 'known' ? { title: '来自宿主', status: 'running', initiatorId: 1 } : null };
      };
      const { admin } = await ownBus({ ...(await optionsFor({ getInstance })), deliveryTimeoutMs: 500 });
      const todo = (instanceId, taskId) => approval({ instanceId }).task('created', taskId, PEOPLE.manager);
      await admin.publish([todo('known', 1), todo('known', 2), todo('unknown', 1), todo('slow', 1)]);
      await admin.untilIdle();
      await admin.publish(todo('known', 3));
      await admin.untilIdle();

      expect(asked.filter((id) => id !== 'slow').sort()).toEqual(['known', 'known', 'unknown']);
      const titles = (await admin.list('/api/workflows/notifications')).map(({ title }) =>
        title.replace('【待审批】', ''),
      );
      // The two instances that are answered at once may finish in either order.
      expect(titles.slice(0, 2)).toEqual(['来自宿主', '#slow']);
      expect(titles.slice(2).sort()).toEqual(['#unknown', '来自宿主', '来自宿主']);
    });

    it('is not asked after an event that carries its form', async () => {
      const asked = [];
      const { admin } = await ownBus(await optionsFor({ getInstance: (input) => void asked.push(input) }));
      const flow = approval({ formData: { amount: 100 } });
      await admin.publish([flow.created(), { ...flow.created(), ...flow.task('created', 1, PEOPLE.manager) }]);
      await admin.untilIdle();
      expect(asked).toEqual([]);
    });

    it("gets an instance's results in order: a refusal is retried, and an unknown outcome holds the rest", async () => {
      const seen = [];
      const workflowResult = ({ bizId, result, event }, { operationKey }) => {
        seen.push({ bizId, result, operationKey, type: event.type });
        if (seen.length === 1) throw new HostRefusal('not yet');
        if (result === 'returned') throw new Error('connection lost');
      };
      const { admin } = await ownBus(await optionsFor({ workflowResult }));
      const flow = approval({ bizType: 'leave', bizId: 12 });
      await admin.publish([flow.created(), flow.ended('returned'), flow.ended('approved'), approval().created()]);

      const [parked] = await admin.untilJobs({ deadReason: 'unconfirmed' });
      expect(await admin.jobs({ jobType: 'bridge_call', status: 'pending' })).toMatchObject([
        { heldByJobId: parked.id },
      ]);
      await admin.post(`${JOBS}/${parked.id}/resolve`, { note: 'applied' });
      await admin.untilIdle();
      expect(seen.map(({ result }) => result)).toEqual(['created', 'created', 'returned', 'approved']);
      expect(seen[1]).toEqual({ ...seen[0], bizId: 12, type: 'instance.created' });
    });
  });
}

describeStore('the business bridge', () => {
  it('does not retry an operation that the host answers with 501', async () => {
    const { admin } = await ownBus(await overHttp({}));
    await admin.publish(approval({ bizType: 'leave' }).created());
    expect(await admin.untilJobs({ status: 'skipped' })).toMatchObject([{ attempt: 1, errorCode: 'host_not_offered' }]);
  });

  async function withSlowHandler(settings) {
    const [effects, slowCall] = [[], deferred()];
    const bus = await createBus({
      database: await newDatabase(),
      encryptionKey: ENCRYPTION_KEY,
      retryBaseMs: 10,
      deliveryTimeoutMs: 50,
      adminKey: ADMIN_KEY,
      ...settings,
    });
    onTestFinished(() => bus.stop());
    bus.onWorkflowResult('leave', {
      onCreated: () => slowCall.promise.then(() => effects.push('created')),
      onApproved: () => effects.push('approved'),
    });
    await bus.start();
    const flow = approval({ bizType: 'leave' });
    await bus.publish([flow.created(), flow.ended('approved')]);

    async function call(path, init) {
      const headers = { Authorization: `Bearer ${ADMIN_KEY}` };
      return (await (await bus.fetch(new Request(`http://bus${JOBS}${path}`, { ...init, headers }))).json()).data;
    }
    return { effects, slowCall, call, untilJob: (query) => until(async () => (await call(`?${query}`)).list[0]) };
  }

  it('parks a handler that has run past its deadline, and does not call it again', async () => {
    const { effects, slowCall, call, untilJob } = await withSlowHandler({});
    const { id } = await untilJob('deadReason=unconfirmed');
    slowCall.resolve();
    await call(`/${id}/resolve`, { method: 'POST', body: '{"note": "it is in the books"}' });
    await until(() => effects.includes('approved'));
    expect(effects).toEqual(['created', 'approved']);
  });

  it('calls it again if the host deduplicates, and lets no later result overtake it', async () => {
    const { effects, slowCall, untilJob } = await withSlowHandler({ hostDeduplicates: true });
    await untilJob('errorCode=handler_busy');
    slowCall.resolve();
    await until(() => effects.includes('approved'));
    expect(effects).toEqual(['created', 'created', 'approved']);
  });

  it('keeps a result for a process that serves it, retries a handler that throws, and skips one that nobody serves', async () => {
    const approved = [];
    async function startServing(database) {
      const bus = await createBus({ database, encryptionKey: ENCRYPTION_KEY, retryBaseMs: 10 });
      onTestFinished(() => bus.stop());
      bus.onWorkflowResult('leave', {
        onApproved(event) {
          if (approved.push(event.instance.formData.days) === 1) throw new Error('deadlock');
        },
      });
      await bus.start();
      return bus;
    }
    const first = await ownBus();
    await first.stop();
    await (await startServing(first.database)).stop();

    const other = await ownBus({ database: first.database });
    const flow = approval({ bizType: 'leave', formData: { days: 9007199254740993n } });
    await other.bus.publish([
      flow.created(),
      flow.ended('approved'),
      approval({ bizType: 'unserved' }).ended('approved'),
    ]);
    await other.admin.untilJobs({ errorCode: 'no_handler' }, 2);
    expect(await other.admin.jobs({ jobType: 'bridge_call', status: 'pending' })).toMatchObject([
      { status: 'pending', eventType: 'instance.approved', targetName: 'leave' },
    ]);
    await other.stop();

    await startServing(first.database);
    await until(() => approved.length === 2);
    expect(approved).toEqual([9007199254740993n, 9007199254740993n]);
  });
});
