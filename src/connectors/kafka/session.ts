// Kafka's requests on one socket. The client only encodes and decodes them: its own connection would dial past the
// guard, and write requests that have waited in its queue.
import type { Socket } from 'node:net';
import type * as Kafka from '@platformatic/kafka';
import { messageOf } from '../../base/errors.ts';
import { type Outcome, SendError } from '../../outbound/outcome.ts';
import type { Attempt } from '../broker/attempt.ts';
import { type BrokerMessage, delivered } from '../broker/destination.ts';
import { optionalClient } from '../broker/optional-client.ts';
import type { Session } from '../broker/pool.ts';
import { type KafkaError, outcomeOfMetadataError, outcomeOfProduceError } from './errors.ts';
import { framesOn, notKafka } from './frames.ts';
import { type KafkaSettings, kafkaUrl } from './settings.ts';

const CLIENT_ID = 'zenith-bus';
const ALL_IN_SYNC_REPLICAS = -1;
const NOT_A_REPLICA = -1;
const EARLIEST_OFFSET = { currentLeaderEpoch: -1, timestamp: -2n };
/** Kafka's own limit. More would tie up one of Node's few threads. */
const MAX_SCRAM_ITERATIONS = 16_384;

type Client = typeof Kafka;

const client = optionalClient('@platformatic/kafka@1', () => import('@platformatic/kafka'));

export const loadKafka: () => Promise<unknown> = client;

export interface KafkaSession extends Session {
  ping(): Promise<unknown>;
  findLeader(message: BrokerMessage): Promise<{ leader: URL; partition: number } | Outcome>;
  /** Asks what only the partition's leader can answer. Gives an outcome if this broker cannot. */
  checkLeads(topic: string, partition: number): Promise<Outcome | undefined>;
  produce(message: BrokerMessage, partition: number, attempt: Attempt): Promise<Outcome>;
}

export async function signIn(socket: Socket, settings: KafkaSettings): Promise<KafkaSession> {
  const kafka = await client();
  const connectionWith = connectionsOn(kafka, socket);
  const connection = connectionWith(() => {});
  const [metadata, listOffsets, produce] = [kafka.metadataV9.api, kafka.listOffsetsV5.api, kafka.produceV8.api];

  // A broker hangs up on a version that it does not know, which after a message would be an unknown outcome.
  const { apiKeys } = await kafka.apiVersionsV3.api.async(connection, CLIENT_ID, '1');
  for (const { key, version } of [metadata, listOffsets, produce]) {
    if (!apiKeys.some((api) => api.apiKey === key && api.minVersion <= version && version <= api.maxVersion)) {
      throw new SendError('kafka_unsupported_version', `the broker does not take version ${version} of API ${key}`);
    }
  }
  const lifetimeMs = await authenticate(kafka, connection, settings);
  // It also hangs up on a sign-in that has run out.
  const expiresAt = lifetimeMs > 0 ? performance.now() + lifetimeMs / 2 : Number.POSITIVE_INFINITY;

  return {
    isExpired: () => performance.now() > expiresAt,
    ping: () => metadata.async(connection, [], false),

    async findLeader({ name, key }) {
      // `false` keeps the broker from creating the topic. An error may be that of another partition alone.
      const { brokers, topics } = await metadata.async(connection, [name], false).catch((error) => {
        if (!(error instanceof kafka.ResponseError)) throw error;
        return (error as Kafka.ResponseError & { response: Kafka.metadataV9.MetadataResponse }).response;
      });
      const [topic] = topics;
      if (!topic) throw notKafka();
      if (topic.errorCode !== 0) return outcomeOfMetadataError(errorOf(new kafka.ProtocolError(topic.errorCode)));

      // As Java's producer does, so that both put one key in one partition.
      const partition = (kafka.murmur2(key) & 0x7fff_ffff) % topic.partitions.length;
      const leaderId = topic.partitions.find(({ partitionIndex }) => partitionIndex === partition)?.leaderId;
      const broker = brokers.find(({ nodeId }) => nodeId === leaderId);
      const leader = broker && kafkaUrl(broker.host, broker.port);
      if (leader) return { leader, partition };
      return outcomeOfMetadataError(errorOf(new kafka.ProtocolError('LEADER_NOT_AVAILABLE')));
    },

    async checkLeads(name, partitionIndex) {
      try {
        await listOffsets.async(connection, NOT_A_REPLICA, 0, [
          { name, partitions: [{ partitionIndex, ...EARLIEST_OFFSET }] },
        ]);
        return undefined;
      } catch (error) {
        if (!(error instanceof kafka.ResponseError)) throw error;
        return outcomeOfMetadataError(errorOf(error.errors[0]));
      }
    },

    async produce({ name, key, headers, body }, partition, { start, timeoutMs }) {
      const record = {
        topic: name,
        partition,
        key: Buffer.from(key),
        value: Buffer.from(body),
        headers: new Map(Object.entries(headers).map(([header, value]) => [Buffer.from(header), Buffer.from(value)])),
      };
      try {
        const answer = await produce.async(connectionWith(start), ALL_IN_SYNC_REPLICAS, timeoutMs, [record]);
        if (typeof answer === 'boolean' || !answer.responses[0]?.partitionResponses[0]) throw notKafka();
        return delivered();
      } catch (error) {
        if (!(error instanceof kafka.ResponseError)) throw error;
        // The partition's own error comes after those of its records.
        return outcomeOfProduceError(errorOf(error.errors.at(-1)));
      }
    },
  };
}

function errorOf(error: Kafka.ProtocolError): KafkaError {
  const { apiId, serverErrorMessage } = error as Kafka.ProtocolError & { apiId: string; serverErrorMessage?: string };
  return { name: apiId, message: serverErrorMessage || error.message };
}

/**
 * The client's reader trusts lengths and counts. A negative length moves it back, and it would then decode the same
 * bytes until memory ran out. This one only moves forward, and not past the end.
 */
function readerOf(kafka: Client, answer: Buffer): Kafka.Reader {
  let position = 0;
  return Object.defineProperty(kafka.Reader.from(answer), 'position', {
    get: () => position,
    set(next: number) {
      if (!(next >= position && next <= answer.length)) throw notKafka();
      position = next;
    },
  });
}

/** The client's requests use only `send` of a connection. This one calls `beforeWrite`, then writes at once. */
function connectionsOn(kafka: Client, socket: Socket): (beforeWrite: () => void) => Kafka.Connection {
  const roundTrip = framesOn(socket);
  let lastId = 0;

  return (beforeWrite) => {
    const send: Kafka.Connection['send'] = (key, version, encode, decode, requestHasTags, answerHasTags, callback) => {
      async function ask(): Promise<Awaited<ReturnType<typeof decode>>> {
        lastId = (lastId + 1) % 2 ** 31;
        const writer = kafka.Writer.create().appendInt16(key).appendInt16(version).appendInt32(lastId);
        writer.appendString(CLIENT_ID, false);
        if (requestHasTags) writer.appendTaggedFields();
        const request = writer.appendFrom(encode()).prependLength().buffer;
        beforeWrite();

        const reader = readerOf(kafka, await roundTrip(request));
        if (reader.readInt32() !== lastId) throw notKafka();
        if (answerHasTags) reader.readTaggedFields();
        return await decode(lastId, key, version, reader);
      }
      // The client's callback for SCRAM throws on a malformed answer.
      ask()
        .then((answer) => callback(null, answer), callback)
        .catch((error) => socket.destroy(error));
    };
    return { send } as Kafka.Connection;
  };
}

/** Gives how long the sign-in lasts, or 0 for no limit. */
async function authenticate(
  kafka: Client,
  connection: Kafka.Connection,
  { config: { saslMechanism }, credentials: { username = '', password = '' } }: KafkaSettings,
): Promise<number> {
  if (!saslMechanism) return 0;
  const { saslPlain, saslScramSha, saslAuthenticateV2, saslHandshakeV1 } = kafka;
  const crypto: Kafka.saslScramSha.ScramCryptoModule = {
    ...saslScramSha.defaultCrypto,
    hi: (algorithm, secret, salt, iterations) =>
      iterations <= MAX_SCRAM_ITERATIONS
        ? saslScramSha.hi(algorithm, secret, salt, iterations)
        : Promise.reject(notKafka()),
  };
  const hash = saslMechanism === 'SCRAM-SHA-256' ? 'SHA-256' : 'SHA-512';
  try {
    await saslHandshakeV1.api.async(connection, saslMechanism);
    const { sessionLifetimeMs } = await (saslMechanism === 'PLAIN'
      ? saslPlain.authenticate(saslAuthenticateV2.api, connection, username, password)
      : saslScramSha.authenticate(saslAuthenticateV2.api, connection, hash, username, password, crypto));
    return Number(sessionLifetimeMs);
  } catch (error) {
    const cause = (error as Error).cause ?? error;
    const why = cause instanceof kafka.ResponseError ? errorOf(cause.errors[0]).message : messageOf(cause);
    throw new SendError('broker_login_refused', `the broker refused the sign-in by ${saslMechanism}: ${why}`);
  }
}
