import { expect, it } from 'vitest';
import { ownBus } from '../support/bus.js';
import { taskEvent } from '../support/client.js';
import { describeStore } from '../support/needs.js';

describeStore('the library', () => {
  it('answers every call that is waiting when it stops, and refuses later ones', async () => {
    const { bus, sql } = await ownBus({ role: 'api' });
    const waiting = Array.from({ length: 30 }, () => sql('select pg_sleep(0.02)'));
    await bus.stop();
    expect(await Promise.all(waiting)).toHaveLength(30);
    await expect(bus.publish(taskEvent())).rejects.toThrow('the bus has stopped');
  });
});
