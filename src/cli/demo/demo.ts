import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { sampleEvent } from '../../events/samples.ts';
import { EVENT_TYPES, type EventType } from '../../events/schema.ts';
import { SUBSCRIPTIONS_PATH } from '../../subscriptions/routes.ts';
import { newSecret } from '../../subscriptions/secrets.ts';
import { apiClient } from '../client.ts';
import { closeServer, createLog, listenOn, untilStopped } from '../process.ts';
import { describeArrival, verifyingReceiver } from '../receiver.ts';
import { startService } from '../service.ts';

const APPROVAL: EventType[] = [
  'instance.created',
  'node.entered',
  'task.created',
  'task.approved',
  'node.left',
  'instance.approved',
];

export async function demo(flags: { port: string }): Promise<void> {
  const stopped = untilStopped();
  const dataDir = mkdtempSync(path.join(tmpdir(), 'zenith-bus-demo-'));
  process.on('exit', () => rmSync(dataDir, { recursive: true, force: true }));
  console.log('Starting zenith-bus on a throwaway store…');

  const adminKey = randomBytes(16).toString('hex');
  const options = { database: { dataDir }, adminKey, allowedHosts: ['127.0.0.1'], logger: createLog('warn') };
  const service = await startService(options, '127.0.0.1', Number(flags.port));
  const secret = newSecret();
  const receiver = verifyingReceiver(secret, (arrival) => {
    const status = Number(arrival.request.url?.slice(1));
    const fate = { 422: ' → refused (HTTP 422): will retry', 500: ' → HTTP 500: unconfirmed, never re-sent by itself' }[
      status
    ];
    console.log(describeArrival(arrival) + (fate ?? ''));
    return status;
  });
  const receiverUrl = await listenOn(receiver, '127.0.0.1', 0);

  const call = apiClient({ url: service.url, key: adminKey });
  const subscribe = (name: string, status: number, events: readonly EventType[]): Promise<unknown> =>
    call('POST', SUBSCRIPTIONS_PATH, { name, url: `${receiverUrl}/${status}`, events, secret });
  await subscribe('Audit trail', 200, EVENT_TYPES);
  await subscribe('Warehouse', 422, ['instance.approved']);
  await subscribe('Payments', 500, ['instance.approved']);
  console.log(`\n  export ZENITH_URL=${service.url} ZENITH_API_KEY=${adminKey}\n\nCtrl-C stops the demo.\n`);
  await service.bus.publish(APPROVAL.map((type) => sampleEvent(type)));

  await stopped;
  await service.stop();
  await closeServer(receiver);
}
