import { writeFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { cli } from '../support/cli.js';
import { EVENTS, INSTANCES, SUBSCRIPTIONS, taskEvent } from '../support/client.js';
import { scratchFolder } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { cardsOf } from '../support/source-contract.js';

const IMPORT = `${EVENTS}?import=true`;

/** One approval that has ended and one that waits, with everything that a live one would set off. */
function lastYear(listenerUrl) {
  const settings = { print: { autoArchive: true }, remind: { afterSec: 1 } };
  const nodes = [
    { data: { key: 'finance', nodeListeners: [{ type: 'webhook', url: listenerUrl, events: ['onCreate'] }] } },
  ];
  const [paid, open] = [1, 2].map(() => approval({ settings, nodes, bizType: 'pay', formData: { amount: 9 } }));
  const events = [
    paid.created(),
    paid.task('created', 1, 2),
    paid.task('approved', 1, 2),
    paid.ended('approved'),
    open.created(),
    open.task('created', 1, 2),
  ];
  return events.map((event, index) => ({
    ...event,
    eventId: `e${index}`,
    occurredAt: `2026-03-0${index + 1}T09:00:00Z`,
  }));
}

describeStore('an import', () => {
  it('builds its approvals and causes nothing, unless a backfill asks for it', async () => {
    const [server, calls] = [await receiver(), []];
    const bus = await ownBus({
      host: { workflowResult: () => calls.push('result'), getInstance: () => calls.push('reading') },
    });
    const api = await bus.tenant();
    bus.bus.on('instance.approved', () => calls.push('handler'));
    const { id } = await api.subscribe(server.url, { events: ['instance.approved'] });
    await api.subscribe(server.url, { filter: 'instance.formData.amount > 1' });
    await api.post('/api/workflows/automations', {
      name: 'n',
      definitionId: 'purchase',
      trigger: 'approved',
      actions: [{ type: 'webhook', url: server.url }],
    });
    await api.post(IMPORT, lastYear(server.url));
    await api.untilIdle();

    expect(new Set((await api.jobs()).map(({ jobType }) => jobType))).toEqual(new Set(['event_dispatch']));
    expect([server.requests, calls, await api.total('/api/workflows/notifications')]).toEqual([[], [], 0]);
    expect(await bus.sql('select from zenith_bus.pushes union all select from zenith_bus.reminders')).toEqual([]);
    expect((await api.list(INSTANCES)).map(({ status }) => status)).toEqual(['running', 'approved']);
    expect([await cardsOf(bus, api, 2, ''), await cardsOf(bus, api, 1, '')]).toMatchObject([[{ state: 'open' }], []]);

    const [path, year] = [`${SUBSCRIPTIONS}/${id}/backfill`, { startAt: '2026-01-01', endAt: '2026-12-31' }];
    expect(await api.post(path, year)).toMatchObject({ count: 0, skipped: { imported: 1 } });
    await api.post(path, { ...year, includeImported: true });
    await server.untilRequests(1);
    expect(server.eventIds()).toEqual(['e3']);
  });

  it("calls no listener for an imported task when its instance's first event comes live", async () => {
    const [{ admin }, server] = [await ownBus(), await receiver()];
    const [created, imported] = lastYear(server.url).slice(4);
    const live = { ...imported, eventId: 'live', task: { ...imported.task, id: 2 } };
    await admin.post(IMPORT, imported);
    await admin.publish([live, created]);
    await server.untilRequests(1);
    await admin.untilIdle();
    expect(server.requests).toHaveLength(1);
  });

  it('needs ids and times, and goes on from where it stopped', async () => {
    const [{ admin, url }, file] = [await ownBus(), `${scratchFolder()}/past.jsonl`];
    expect(await admin.request('POST', IMPORT, taskEvent({ eventId: 'e' }))).toMatchObject({
      status: 400,
      issues: [{ path: 'occurredAt' }],
    });
    const events = lastYear(url);
    await admin.post(IMPORT, events.slice(0, 2));
    writeFileSync(file, events.map((event) => JSON.stringify(event)).join('\n'));
    const { stdout } = await cli(['publish', '--import', file, '--url', url, '--key', admin.key]).exited;
    expect([stdout, (await admin.list(EVENTS)).map(({ imported }) => imported)]).toEqual([
      'Imported 4 events; 2 already known\n',
      Array(6).fill(true),
    ]);
  });
});
