import { expect, it } from 'vitest';
import { ownBus } from './support/bus.js';
import { taskEvent, taskEvents } from './support/client.js';
import { describeStore } from './support/needs.js';

describeStore('the library', () => {
  it('answers every call that is waiting when it stops, and refuses later ones', async () => {
    const { bus, sql } = await ownBus({ role: 'api' });
    const reads = Array.from({ length: 30 }, () => sql('select pg_sleep(0.02)'));
    const publishes = taskEvents(30, { comment: 'x'.repeat(200_000) }).map((event) => bus.publish(event));
    await Promise.all([bus.stop(), ...reads, ...publishes]);
    await expect(bus.publish(taskEvent())).rejects.toThrow('the bus has stopped');
  });
});
