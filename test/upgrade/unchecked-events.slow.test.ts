import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { ownBus, receiver } from '../support/bus.js';
import { listenersTo } from '../support/heavy.js';
import { describeStore } from '../support/needs.js';

describeStore('an event that 0.1.0 accepted by SQL and left unchecked', () => {
  it('is delivered, though it has more listeners than a new one may', async () => {
    const [before, server] = [await ownBus({ role: 'api' }), await receiver()];
    await before.admin.subscribe(server.url, { events: ['instance.created'] });
    for (const eventId of ['old', 'new']) {
      const event = approval({ instanceId: eventId, nodes: listenersTo('http://127.0.0.1:1', 101) }).created();
      await before.sql('select zenith_bus.publish($1)', JSON.stringify({ ...event, eventId }));
    }
    await before.sql(`update zenith_bus.events set created_at = '2020-01-01' where event_id = 'old'`);
    await before.sql('update zenith_bus.installation set facts_derived = false');
    await before.stop();

    const { admin } = await ownBus({ database: before.database });
    await admin.untilIdle();
    expect(server.eventIds()).toEqual(['old']);
    expect(await admin.jobs({ status: 'dead' })).toMatchObject([{ eventId: 'new', errorCode: 'invalid_event' }]);
  });
});
