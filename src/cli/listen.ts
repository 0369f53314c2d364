import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import { EVENT_TYPES } from '../events/types.ts';
import { MAX_DEPTH, parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { SUBSCRIPTIONS_PATH } from '../subscriptions/routes.ts';
import { newSecret } from '../subscriptions/secrets.ts';
import { ApiRefusal, apiClient, type ClientFlags, connect } from './client.ts';
import { printable } from './printable.ts';
import { describeArrival, verifyingReceiver } from './receiver.ts';
import { closeServer, listenOn } from './server.ts';
import { untilStopped } from './until-stopped.ts';

const RETRY_MS = 1_000;

type ListenFlags = ClientFlags & { events?: string; port?: string; pull?: boolean };

export async function listenCommand(flags: ListenFlags): Promise<void> {
  const call = apiClient(flags);
  // A closed terminal must not leave the subscription behind.
  const stopped = untilStopped('SIGHUP');
  const events = flags.events?.split(',').map((type) => type.trim()) ?? EVENT_TYPES;

  async function whileSubscribed(fields: object, doing: string, work: (id: number) => Promise<unknown>): Promise<void> {
    const { id } = await call<{ id: number }>('POST', SUBSCRIPTIONS_PATH, {
      name: 'zenith-bus listen',
      events,
      ...fields,
    });
    console.log(`${doing} as subscription ${id}. Ctrl-C unsubscribes.`);
    try {
      await work(id);
    } finally {
      await call('DELETE', `${SUBSCRIPTIONS_PATH}/${id}`);
      console.log('Unsubscribed.');
    }
  }

  if (flags.pull) return whileSubscribed({ mode: 'pull' }, 'Pulling', (id) => printFeed(flags, id, stopped));
  const secret = newSecret();
  const server = verifyingReceiver(secret, (arrival) => {
    console.log(`${describeArrival(arrival)}\n${printable(arrival.body)}`);
    return 200;
  });
  const url = await listenOn(server, '127.0.0.1', Number(flags.port ?? 0));
  await whileSubscribed({ url, secret }, `Listening on ${url}`, () => stopped).finally(() => closeServer(server));
}

async function printFeed(flags: ClientFlags, id: number, stopped: Promise<unknown>): Promise<void> {
  const [send, stopping] = [connect(flags), new AbortController()];
  void stopped.then(() => stopping.abort());
  for (let cursor = ''; !stopping.signal.aborted; ) {
    try {
      const response = await send(
        'GET',
        `${SUBSCRIPTIONS_PATH}/${id}/feed?waitSec=25&cursor=${cursor}`,
        undefined,
        stopping.signal,
      );
      const { data } = parseExact(await response.text(), 2 * MAX_DEPTH) as { data: { list: object[]; cursor: string } };
      for (const event of data.list) console.log(printable(stringifyExact(event)));
      cursor = data.cursor;
    } catch (error) {
      if (stopping.signal.aborted) return;
      if (error instanceof ApiRefusal && error.failure.code < 429) throw error;
      console.error(`${messageOf(error)} Trying again.`);
      await sleep(RETRY_MS);
    }
  }
}
