import { expect, it } from 'vitest';
import { readClaimedJobs } from '../../src/jobs/claim.ts';
import { ownBus, receiver, subscribed, useBus } from '../support/bus.js';
import { DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS, taskEvent, taskEvents } from '../support/client.js';
import { runAgain } from '../support/ledger-check.js';
import { describeStore } from '../support/needs.js';
import { offerOf } from '../support/offer.js';
import { until } from '../support/wait.js';

describeStore('dispatch', () => {
  const bus = useBus();

  /** Makes the fan-out of one event fail inside the database, until the returned function is called. */
  async function breakFanOutOf(eventId) {
    await bus.sql(`
      create or replace function public.refuse() returns trigger language plpgsql as $$ begin
        if exists (select from zenith_bus.events where seq = new.event_seq and event_id = tg_argv[0]) then
          raise 'broken on purpose';
        end if;
        return new;
      end $$;
      create trigger refuse before insert on zenith_bus.job_queue
      for each row when (new.job_type = 'webhook_delivery') execute function public.refuse('${eventId}')`);
    return () => bus.sql('drop trigger refuse on zenith_bus.job_queue');
  }

  it('makes one job for each subscription that matches by type, definition and being enabled', async () => {
    const { api, server, subscription: all } = await subscribed(bus);
    const ofDefinition = await api.subscribe(server.url, {
      definitionId: '5',
      events: ['task.approved', 'task.urged'],
    });
    await api.subscribe(server.url, { definitionId: 6 });
    await api.subscribe(server.url, { events: ['task.rejected'] });
    await api.subscribe(server.url, { enabled: false });

    await api.publish(taskEvent({ definitionId: 5 }));
    await api.untilIdle();
    const jobs = await api.jobs({ jobType: 'webhook_delivery' });
    expect(jobs.map((job) => job.subscriptionId)).toEqual([ofDefinition.id, all.id]);
    expect(server.requests).toHaveLength(2);
  });

  it("gives a platform subscription every tenant's events, and keeps its records from those tenants", async () => {
    const { api, server } = await subscribed(bus);
    const [other, platformServer] = [await bus.tenant(), await receiver()];
    const { id } = await bus.admin.subscribe(platformServer.url);
    const [mine] = await api.publish();
    await other.publish();
    await bus.admin.publish();
    await bus.admin.untilIdle();

    expect(server.eventIds()).toEqual([mine]);
    expect(platformServer.requests.map(({ json }) => json.tenantId).sort()).toEqual(
      [null, api.tenantId, other.tenantId].sort(),
    );
    expect(await other.records()).toEqual([]);
    expect((await api.get(`${EVENTS}/${mine}`)).jobs).toHaveLength(2);
    expect((await bus.admin.get(`${EVENTS}/${mine}`)).jobs).toHaveLength(3);
    await bus.admin.delete(`${SUBSCRIPTIONS}/${id}`);
  });

  it("fans out in the publish's own commit, unless a subscription has a filter or an order", async () => {
    const { api, server } = await subscribed(bus, undefined, { definitionId: 1 });
    await api.subscribe(server.url, { definitionId: 2, filter: 'event.type != ""' });
    await api.subscribe(server.url, { definitionId: 3, ordering: 'instance' });
    // The first event after a change reads the subscriptions.
    await api.publish(taskEvent({ definitionId: 0 }));
    await api.untilIdle();
    for (const definitionId of [1, 2, 3]) {
      await api.publish(taskEvent({ definitionId }));
      await api.untilIdle();
    }
    const commits = await bus.sql(
      `select count(distinct created_at) from zenith_bus.workflow_jobs where tenant_id = $1 group by event_seq order by event_seq`,
      api.tenantId,
    );
    expect(commits.map(({ count }) => count)).toEqual([1, 1, 2, 2]);
  });

  it('creates nothing twice when a dispatch job runs again', async () => {
    const { api, server } = await subscribed(bus);
    await api.publish();
    await api.untilIdle();
    const [{ id }] = await api.jobs({ jobType: 'event_dispatch' });

    await bus.sql(runAgain('id = $1'), id);
    await api.untilIdle();
    // Without the record of its step, the idempotency keys alone must hold.
    await bus.sql(runAgain('id = $1', { step: 0 }), id);
    await api.untilIdle();

    expect((await api.get(`${JOBS}/${id}`)).attempts.map(({ status }) => status)).toEqual([
      'success',
      'success',
      'success',
    ]);
    expect(server.requests).toHaveLength(1);
  });

  it('retries a failed fan-out; later events of that instance wait until it is dead, and others not at all', async () => {
    const { api, server } = await subscribed(bus);
    const mend = await breakFanOutOf('bad');
    await api.publish([
      taskEvent({ eventId: 'bad', instanceId: 'a' }),
      taskEvent({ eventId: 'later', instanceId: 'a' }),
      taskEvent({ eventId: 'neighbour', instanceId: 'b' }),
    ]);
    await api.untilIdle();
    expect(server.eventIds()).toEqual(['neighbour', 'later']);

    const [dead] = await api.jobs({ status: 'dead' });
    expect(dead).toMatchObject({ eventId: 'bad', deadReason: 'exhausted', attempt: 5, mayHaveArrived: false });
    const [later] = await api.jobs({ eventId: 'later', jobType: 'event_dispatch' });
    expect(later.finishedAt >= dead.finishedAt).toBe(true);

    await mend();
    await api.post(`${JOBS}/${dead.id}/retry`);
    await api.untilIdle();
    expect(server.eventIds()).toEqual(['neighbour', 'later', 'bad']);
  });

  it('dispatches a long run of one instance in publish order', async () => {
    const { api, subscription } = await subscribed(bus);
    await api.post(`${SUBSCRIPTIONS}/${subscription.id}/pause`);
    const published = await api.publish(taskEvents(1000, { instanceId: 'busy' }));
    await api.untilDispatched();
    const jobs = await bus.sql(
      `select event_id from zenith_bus.workflow_jobs join zenith_bus.events on seq = event_seq
       where subscription_id = $1 order by id`,
      subscription.id,
    );
    expect(jobs.map((job) => job.eventId)).toEqual(published);
  });

  it("never lets an older event overwrite a newer one's state", async () => {
    const api = await bus.tenant();
    const at = (occurredAt, title) =>
      taskEvent({ instanceId: 1, occurredAt, instance: { title, status: 's', initiatorId: 1 } });
    await api.publish(at('2026-01-02', 'newer'));
    await api.untilIdle();
    await api.publish(at('2026-01-01', 'older'));
    await api.untilIdle();
    expect((await api.list(EVENTS)).map((event) => event.title)).toEqual(['newer', 'newer']);
  });

  it('validates what SQL published: a bad event goes dead naming its field, and a good one arrives intact', async () => {
    const { api, server } = await subscribed(bus);
    const { tenantId } = api;
    const good = JSON.stringify(taskEvent({ tenantId, instanceId: '😀\\u0000', comment: 'a\0b\ud800' }))
      .replace('😀', '\\ud83d\\ude00')
      .replace(/}$/, ',"amount":10.50}');
    const bad = JSON.stringify(taskEvent({ tenantId, task: { id: 1 } }));
    const [{ ids }] = await bus.sql('select zenith_bus.publish($1) as ids', `[${bad}, ${good}]`);
    await api.untilIdle();

    expect(server.eventIds()).toEqual([ids[1]]);
    expect(server.requests[0].body).toContain(good.slice(1));
    expect((await api.list(`${DELIVERIES}/list`))[0].instanceId).toBe('😀\\u0000');
    expect(await api.jobs({ status: 'dead' })).toMatchObject([
      { eventId: ids[0], deadReason: 'permanent', errorMessage: expect.stringContaining('task.nodeKey') },
    ]);

    await api.publish(taskEvent({ eventId: ids[0] }));
    await api.untilIdle();
    expect(server.eventIds()).toEqual([ids[1], ids[0]]);
  });

  it("takes .NET's default date, which at UTC+8 falls before the year 1", async () => {
    const api = await bus.tenant();
    const event = taskEvent({ occurredAt: '0001-01-01T00:00:00' });
    await api.publish({ ...event, task: { ...event.task, actionAt: '0001-01-01T00:00:00' } });
    await api.untilIdle();
    expect(await api.jobs()).toMatchObject([{ status: 'success' }]);
  });
});

describeStore('dispatch jobs of one instance that start in the wrong order', () => {
  it.each([
    ['before their fan-out', 0, 2],
    ['after it', 1, 0],
  ])('still reach receivers and subscribers in publish order, %s', async (_when, step, deliveries) => {
    const { admin, parts, sql } = await ownBus({ role: 'api' });
    await admin.subscribe((await receiver()).url, { ordering: 'instance' });
    const heard = [];
    parts.eventHandlers.add('task.approved', ({ eventId }) => heard.push(eventId));
    const eventIds = await admin.publish([taskEvent({ instanceId: 1 }), taskEvent({ instanceId: 1 })]);
    await sql('update zenith_bus.job_queue set step = $1', step);

    const offer = offerOf([{ jobType: 'event_dispatch', gate: 'event_dispatch' }], 100);
    const { claim } = await parts.ledger.settle([], offer);
    const jobs = readClaimedJobs(claim, offer.token).toReversed();
    const run = await parts.ledger.types.get('event_dispatch').prepare(jobs);
    await Promise.all(jobs.map((job) => run(job)));

    await until(() => heard.length === 2);
    expect(heard).toEqual(eventIds);
    const made = (await admin.jobs({ jobType: 'webhook_delivery' })).toReversed();
    expect(made.map(({ eventId }) => eventId)).toEqual(eventIds.slice(0, deliveries));
  });
});
