import { EVENT_TYPES } from '../events/types.ts';
import { SUBSCRIPTIONS_PATH } from '../subscriptions/routes.ts';
import { newSecret } from '../subscriptions/secrets.ts';
import { apiClient, type ClientFlags } from './client.ts';
import { printable } from './printable.ts';
import { describeArrival, verifyingReceiver } from './receiver.ts';
import { closeServer, listenOn } from './server.ts';
import { untilStopped } from './until-stopped.ts';

export async function listenCommand(flags: ClientFlags & { events?: string; port?: string }): Promise<void> {
  const call = apiClient(flags);
  // A closed terminal must not leave the subscription behind.
  const stopped = untilStopped('SIGHUP');
  const secret = newSecret();
  const server = verifyingReceiver(secret, (arrival) => {
    console.log(`${describeArrival(arrival)}\n${printable(arrival.body)}`);
    return 200;
  });
  const url = await listenOn(server, '127.0.0.1', Number(flags.port ?? 0));
  try {
    const events = flags.events?.split(',').map((type) => type.trim()) ?? EVENT_TYPES;
    const { id } = await call<{ id: number }>('POST', SUBSCRIPTIONS_PATH, {
      name: 'zenith-bus listen',
      url,
      events,
      secret,
    });
    console.log(`Listening on ${url} as subscription ${id}. Ctrl-C unsubscribes.`);
    await stopped;
    await call('DELETE', `${SUBSCRIPTIONS_PATH}/${id}`);
    console.log('Unsubscribed.');
  } finally {
    await closeServer(server);
  }
}
