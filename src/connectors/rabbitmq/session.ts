// AMQP on one socket, with one channel in confirm mode.

import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { messageOf } from '../../base/errors.ts';
import { MIB } from '../../base/memory.ts';
import { failure, type Outcome, SendError } from '../../outbound/outcome.ts';
import { optionalClient } from '../broker/client.ts';
import { type BrokerMessage, delivered } from '../broker/destination.ts';
import type { Session } from '../broker/pool.ts';
import type { RabbitmqSettings } from './settings.ts';

const FRAME_BYTES = 131_072;
const HEARTBEAT_SEC = 30;
/** A broker sends little besides returned messages. Without a limit, amqplib would buffer any amount. */
const MAX_EXCESS_BYTES = MIB;
const [ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED] = [403, 404, 406];
/** amqplib gives these refusals no code. */
const LOGIN_REFUSED = /^Handshake terminated by server: 403/;
const VHOST_REFUSED = /^Expected ConnectionOpenOk; got <ConnectionClose/;

interface Amqp {
  Connection: new (socket: Socket) => EventEmitter & { open(fields: object, done: (error: unknown) => void): void };
  ChannelModel: new (connection: EventEmitter) => ChannelModel;
}

const PACKAGE = { name: 'amqplib', series: '2.4', oldest: '2.4.4', manifest: './package.json' };

// amqplib's `connect` takes no socket, and reads frames before a listener for 'error' can be added, so a broker that
// fails just after the handshake would crash the process. These are the two classes behind it. They are not among
// its exports, which is why only one minor version is accepted.
const amqp = optionalClient(
  PACKAGE,
  async (require): Promise<Amqp> => ({ ...require('./lib/connection.js'), ...require('./lib/channel_model.js') }),
);

/** Hides the library's types, so that our declaration files do not need the optional package. */
export const loadAmqp: () => Promise<unknown> = amqp;

export interface RabbitmqSession extends Session {
  publish(message: BrokerMessage, start: () => void): Promise<Outcome>;
  check(): Promise<Outcome>;
}

/** The sockets that the broker has stopped reading because it is low on memory or disk, each with the reason. */
export type BlockedSockets = Map<Socket, string>;

export function blockedOutcome(blocked: BlockedSockets): Outcome | undefined {
  const [reason] = blocked.values();
  if (reason === undefined) return undefined;
  const message = `Not sent: the broker blocks publishers (${reason})`;
  return { ...failure('notSent', 'rabbitmq_blocked', message), blamesReceiver: true };
}

export async function signIn(
  socket: Socket,
  settings: RabbitmqSettings,
  blocked: BlockedSockets,
): Promise<RabbitmqSession> {
  const model = await openConnection(socket, settings);
  model.on('blocked', (reason) => blocked.set(socket, reason)).on('unblocked', () => blocked.delete(socket));
  socket.once('close', () => blocked.delete(socket));
  const channel = await model.createConfirmChannel();
  // The publish in progress has its own error listener. Once the channel has closed, the connection is useless.
  let hasClosed = false;
  channel.on('error', () => {});
  channel.once('close', () => {
    hasClosed = true;
  });
  const { exchange } = settings.config;

  return {
    isExpired: () => hasClosed,
    closeGracefully: () => model.close(),

    abandon() {
      // The broker reports a block only to a connection that has published. Keep this one open to hold later messages
      // back.
      if (blocked.has(socket)) model.once('unblocked', () => socket.destroy());
      else socket.destroy();
    },

    async check() {
      try {
        // The default exchange cannot be checked, so any request that gets a reply will do.
        await (exchange ? channel.checkExchange(exchange) : channel.prefetch(1));
        return delivered();
      } catch (error) {
        return toRefusal(error) ?? Promise.reject(error);
      }
    },

    async publish(message, start) {
      const held = blockedOutcome(blocked);
      if (held) return held;
      // amqplib writes in a later turn of the event loop. The cork holds its bytes until `start` has passed.
      socket.cork();
      const confirmation = publishToChannel(channel, exchange, message);
      if (!(confirmation instanceof Promise)) {
        socket.uncork();
        return confirmation;
      }
      // amqplib schedules its write after the first of these turns, so two are needed.
      await nextTurn();
      await nextTurn();
      if (hasClosed || !socket.writable) throw new SendError('connection_closed', 'the broker closed the connection');
      start();
      socket.uncork();
      const outcome = await confirmation;
      return outcome instanceof Error ? Promise.reject(outcome) : outcome;
    },
  };
}

async function openConnection(socket: Socket, { config, credentials }: RabbitmqSettings): Promise<ChannelModel> {
  const { Connection, ChannelModel } = await amqp();
  const connection = new Connection(socket);
  const model = new ChannelModel(connection);
  const fail = (error?: Error): unknown => socket.destroy(error);
  model.on('error', fail).on('close', fail);
  // amqplib does not notice a destroyed socket, and its heartbeat timers would keep the process alive.
  socket.once('close', () => connection.emit('frameError', new Error('the connection has ended')));

  const fields = {
    clientProperties: {
      product: 'zenith-bus',
      capabilities: { 'basic.nack': true, 'connection.blocked': true, authentication_failure_close: true },
    },
    mechanism: 'PLAIN',
    response: Buffer.from(`\0${credentials.username}\0${credentials.password}`),
    locale: 'en_US',
    channelMax: 0,
    frameMax: FRAME_BYTES,
    maxFrameSize: FRAME_BYTES,
    heartbeat: HEARTBEAT_SEC,
    virtualHost: config.vhost,
    capabilities: '',
    insist: 0,
  };
  try {
    await promisify(connection.open).call(connection, fields);
  } catch (error) {
    if (LOGIN_REFUSED.test(messageOf(error))) {
      throw new SendError('broker_login_refused', 'the broker refused the user name or the password');
    }
    if (!VHOST_REFUSED.test(messageOf(error))) throw error;
    throw new SendError('broker_login_refused', `the vhost ${config.vhost} does not exist, or is not this user's`);
  }
  socket.on('readable', () => {
    if (socket.bytesRead > socket.bytesWritten + MAX_EXCESS_BYTES) fail(new Error('the broker sent too much'));
  });
  return model;
}

/** Returns an outcome synchronously for a message that cannot be encoded. The promise never rejects. */
function publishToChannel(
  channel: ConfirmChannel,
  exchange: string,
  { name, headers, body }: BrokerMessage,
): Outcome | Promise<Outcome | Error> {
  let settle: (confirmation: Outcome | Error) => void;
  const confirmation = new Promise<Outcome | Error>((resolve) => {
    settle = resolve;
  });
  const options = {
    persistent: true,
    mandatory: true,
    contentType: headers['Content-Type'],
    messageId: headers['X-Idempotency-Key'],
    headers,
  };
  try {
    channel.publish(exchange, name, Buffer.from(body), options);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return failure('permanent', 'rabbitmq_headers_too_large', 'Not sent: the headers exceed 64 KiB');
  }

  let isReturned = false;
  // A return comes before the confirmation of the same message.
  const onReturn = (): void => {
    isReturned = true;
  };
  const onAck = (): void => settle(isReturned ? unroutable(name) : delivered());
  const onNack = (): void => settle(nacked());
  const onError = (error: Error): void => settle(toRefusal(error) ?? error);
  channel.on('return', onReturn).on('ack', onAck).on('nack', onNack).on('error', onError);
  return confirmation.finally(() =>
    channel.off('return', onReturn).off('ack', onAck).off('nack', onNack).off('error', onError),
  );
}

function unroutable(routingKey: string): Outcome {
  const reason = `The broker has no queue for the routing key ${routingKey}`;
  return { ...failure('refused', 'rabbitmq_unroutable', reason), blamesReceiver: false };
}

/** One queue of several is enough for a nack, so the others may have the message. */
function nacked(): Outcome {
  const reason = 'Sent, but a queue is full or has failed. Other queues may have taken the message';
  return { ...failure('unknown', 'rabbitmq_nack', reason), blamesReceiver: true };
}

/**
 * The broker closes a channel with these codes before it routes a message: no permission, no exchange, or too large.
 */
function toRefusal(error: unknown): Outcome | undefined {
  const { code = 0 } = error as { code?: number };
  if (![ACCESS_REFUSED, NOT_FOUND, PRECONDITION_FAILED].includes(code)) return undefined;
  return { ...failure('refused', `rabbitmq_${code}`, messageOf(error)), blamesReceiver: code !== PRECONDITION_FAILED };
}
