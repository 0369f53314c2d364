import { createServer, type IncomingMessage, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.ts';
import { EVENT_TYPES } from '../events/types.ts';
import { MAX_DEPTH, parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { SUBSCRIPTIONS_PATH } from '../subscriptions/routes.ts';
import { generateSecret } from '../subscriptions/secrets.ts';
import { verifySignature, type WorkflowEvent } from '../verify.ts';
import { ApiError, apiClient, type ClientFlags, connect } from './client.ts';
import { printable } from './output.ts';
import { closeServer, listenOn, untilStopped } from './server.ts';

const RETRY_MS = 1_000;

type ListenFlags = ClientFlags & { events?: string; port?: string; pull?: boolean };

export async function listenCommand(flags: ListenFlags): Promise<void> {
  const call = apiClient(flags);
  // A closed terminal must not leave the subscription behind.
  const stopped = untilStopped('SIGHUP');
  const events = flags.events?.split(',').map((type) => type.trim()) ?? EVENT_TYPES;

  async function whileSubscribed(
    fields: object,
    activity: string,
    work: (id: number) => Promise<unknown>,
  ): Promise<void> {
    const { id } = await call<{ id: number }>('POST', SUBSCRIPTIONS_PATH, {
      name: 'zenith-bus listen',
      events,
      ...fields,
    });
    console.log(`${activity} as subscription ${id}. Ctrl-C unsubscribes.`);
    try {
      await work(id);
    } finally {
      await call('DELETE', `${SUBSCRIPTIONS_PATH}/${id}`);
      console.log('Unsubscribed.');
    }
  }

  if (flags.pull) return whileSubscribed({ mode: 'pull' }, 'Pulling', (id) => printFeed(flags, id, stopped));
  const secret = generateSecret();
  const server = createVerifyingReceiver(secret, (delivery) => {
    console.log(`${describeDelivery(delivery)}\n${printable(delivery.body)}`);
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
      if (error instanceof ApiError && error.failure.code < 429) throw error;
      console.error(`${messageOf(error)} Trying again.`);
      await sleep(RETRY_MS);
    }
  }
}

interface ReceivedDelivery {
  event: WorkflowEvent;
  body: string;
  request: IncomingMessage;
}

/** A receiver that verifies each delivery. `onDelivery` returns the status to reply with. */
export function createVerifyingReceiver(secret: string, onDelivery: (delivery: ReceivedDelivery) => number): Server {
  return createServer(async (request, response) => {
    if (request.method !== 'POST') return response.end();
    try {
      const body = await text(request);
      const event = verifySignature({ body, header: request.headers['x-zenith-signature'], secret });
      response.writeHead(onDelivery({ event, body, request })).end();
    } catch (error) {
      console.log(`✗ refused: ${messageOf(error)}`);
      response.writeHead(401).end(messageOf(error));
    }
  });
}

export function describeDelivery({ event }: ReceivedDelivery): string {
  const about = event.instance?.title ?? `instance ${event.instanceId}`;
  return printable(`✓ signature verified  ${event.type.padEnd(18)} ${event.eventId}  ${about}`);
}
