import { expect, it } from 'vitest';
import { createBus } from '../../src/index.ts';
import { ownBus, receiver } from '../support/bus.js';
import { ENCRYPTION_KEY, JOBS, taskEvents } from '../support/client.js';
import { newDatabase } from '../support/databases.js';
import { describeStore } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { freePort } from '../support/wait.js';
import { withChat } from '../support/with-chat.js';

describeStore('starting and stopping', () => {
  it('loses nothing to a SIGKILL straight after a publish is acknowledged', async () => {
    const [database, server] = [await newDatabase(), await receiver()];
    const accepted = [];
    for (let round = 0; round < 3; round += 1) {
      const running = await ownServe(database, { ZENITH_LEASE_MS: '1000' });
      if (round === 0) await running.api.subscribe(server.url);
      accepted.push(...(await running.api.publish(taskEvents(20))));
      await running.kill('SIGKILL');
    }

    const { api } = await ownServe(database, { ZENITH_LEASE_MS: '1000' });
    await api.untilIdle();
    const jobs = await api.jobs({ jobType: 'webhook_delivery' });
    expect(jobs.map((job) => job.eventId).sort()).toEqual(accepted.sort());
    // A kill in mid-send parks that send; everything else must have arrived, and nothing twice.
    const arrived = server.eventIds();
    expect(new Set(arrived).size).toBe(arrived.length);
    for (const job of jobs)
      expect(job.status === 'success' ? arrived.includes(job.eventId) : job.deadReason === 'unconfirmed').toBe(true);
  });

  it.each(['feishuApp', 'wecomApp', 'slackApp'])(
    'parks a press in %s whose process is killed before the host answers',
    async (type) => {
      const [database, host] = [
        await newDatabase(),
        await receiver(({ body }) => (body.includes('actOnTask') ? undefined : 501)),
      ];
      const env = {
        ZENITH_PORT: await freePort(),
        // A press is not sent if its process stalls for half a lease.
        ZENITH_LEASE_MS: '6000',
        ZENITH_HOST_URL: host.url,
        ZENITH_HOST_SECRET: 'host-secret',
      };
      const calls = () => host.requests.filter(({ body }) => body.includes('actOnTask'));
      const running = await ownServe(database, env);
      const { app, offer, send, press } = await withChat(running.api, type, { approveButtons: true });
      const { card } = await offer();
      const callback = app.callback(card, 'approve');
      await send(callback);
      await expect.poll(calls).toHaveLength(1);
      await running.kill('SIGKILL');

      const { api } = await ownServe(database, env);
      expect([(await send(callback)).status, (await press(card)).status]).toEqual([200, 200]);
      await api.untilJobs({ jobType: 'task_decision', deadReason: 'unconfirmed' });
      await expect.poll(card.text).toContain('尚未确认');
      expect([calls().length, card.hasButtons(), await api.total(JOBS, { jobType: 'task_decision' })]).toEqual([
        1,
        false,
        1,
      ]);
    },
  );

  it('refuses a key that does not open the database, naming the ways out', async () => {
    const first = await ownBus();
    await first.stop();
    await expect(createBus({ database: first.database, encryptionKey: 'ab'.repeat(32) })).rejects.toThrow(
      /does not open this database.*ZENITH_ENCRYPTION_KEY.*rekey --forget/,
    );
    await (
      await createBus({
        database: first.database,
        encryptionKey: Buffer.from(ENCRYPTION_KEY, 'hex').toString('base64'),
      })
    ).stop();
  });

  it('refuses a database that is newer than the program', async () => {
    const first = await ownBus();
    await first.sql('insert into zenith_bus.migrations (version) values (999)');
    await first.stop();
    await expect(createBus({ database: first.database, encryptionKey: ENCRYPTION_KEY })).rejects.toThrow(
      /version 999.*Upgrade/,
    );
  });
});
