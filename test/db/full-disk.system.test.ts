import { expect, it, onTestFinished } from 'vitest';
import { receiver } from '../support/bus.js';
import { EVENTS, taskEvents } from '../support/client.js';
import { mountDisk, SMALL_DISK } from '../support/disk.js';
import { describeWith } from '../support/needs.js';
import { ownServe } from '../support/processes.js';
import { until } from '../support/wait.js';

const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(60_000))).toString('base64');

describeWith([SMALL_DISK], 'the embedded store, with less disk than one file of its log', () => {
  it('answers 503 with the cause, goes on when there is room, and can be stopped', { timeout: 120_000 }, async () => {
    const [disk, server] = [mountDisk(), await receiver()];
    onTestFinished(() => disk.remove());
    const service = await ownServe({ dataDir: disk.folder });
    const { api } = service;
    await api.subscribe(server.url);
    const accepted = [];
    async function publishUntilRefused() {
      disk.leave(15.5 * 2 ** 20);
      for (;;) {
        const reply = await api.request('POST', EVENTS, taskEvents(5, { note: noise() }));
        if (reply.status !== 200) return reply;
        accepted.push(...reply.data.events.map(({ eventId }) => eventId));
        await until(() => server.requests.length >= accepted.length, 2000).catch(() => {});
      }
    }

    expect(await publishUntilRefused()).toMatchObject({
      status: 503,
      message: expect.stringContaining('disk is full'),
    });
    await service.untilPrinted(/The disk of .* is full/);
    expect((await fetch(`${service.url}/healthz`)).status).toBe(200);

    disk.free();
    accepted.push(...(await until(() => api.publish())));
    await until(() => accepted.every((eventId) => server.eventIds().includes(eventId)), 90_000);
    expect(new Set(server.eventIds()).size).toBe(server.requests.length);

    await api.untilIdle();
    await api.put('/api/workflows/event-subscriptions/1', { enabled: false });
    disk.leave(0);
    await until(async () => (await api.request('POST', EVENTS, taskEvents(50, { note: noise() }))).status === 503);
    expect((await service.kill('SIGTERM')).code).toBe(0);
  });
});
