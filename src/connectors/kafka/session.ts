// Kafka's requests on one socket: signing in, finding a partition's leader, and producing a message.
import type { Socket } from 'node:net';
import type * as Kafka from '@platformatic/kafka';
import { messageOf } from '../../base/errors.ts';
import { type Outcome, SendError } from '../../outbound/outcome.ts';
import type { Attempt } from '../broker/attempt.ts';
import { optionalClient } from '../broker/client.ts';
import { type BrokerMessage, delivered } from '../broker/destination.ts';
import type { Session } from '../broker/pool.ts';
import { CLIENT_ID, createConnectionFactory, type KafkaLibrary, notKafkaError } from './connection.ts';
import { type KafkaError, outcomeOfMetadataError, outcomeOfProduceError } from './errors.ts';
import { buildKafkaUrl, type KafkaSettings } from './settings.ts';

const ALL_IN_SYNC_REPLICAS = -1;
const NOT_A_REPLICA = -1;
const EARLIEST_OFFSET = { currentLeaderEpoch: -1, timestamp: -2n };
/** This is Kafka's own limit. More iterations would tie up one of Node's few pool threads. */
const MAX_SCRAM_ITERATIONS = 16_384;

const PACKAGE = { name: '@platformatic/kafka', series: '1', oldest: '1.35.0', manifest: '../package.json' };
const client = optionalClient(PACKAGE, () => import('@platformatic/kafka'));

/** Hides the library's types, so that our declaration files do not need the optional package. */
export const loadKafka: () => Promise<unknown> = client;

export interface KafkaSession extends Session {
  ping(): Promise<unknown>;
  findLeader(message: BrokerMessage): Promise<{ leader: URL; partition: number } | Outcome>;
  /** Makes a request that only the partition's leader can answer. Returns an outcome if this broker cannot. */
  checkIsLeader(topic: string, partition: number): Promise<Outcome | undefined>;
  produce(message: BrokerMessage, partition: number, attempt: Attempt): Promise<Outcome>;
}

export async function signIn(socket: Socket, settings: KafkaSettings): Promise<KafkaSession> {
  const kafka = await client();
  const connectionWith = createConnectionFactory(kafka, socket);
  const connection = connectionWith(() => {});
  const [metadata, listOffsets, produce] = [kafka.metadataV9.api, kafka.listOffsetsV5.api, kafka.produceV8.api];

  // A broker closes the connection on an unsupported version. After a message, that would be an unknown outcome.
  const { apiKeys } = await kafka.apiVersionsV3.api.async(connection, CLIENT_ID, '1');
  for (const { key, version } of [metadata, listOffsets, produce]) {
    if (!apiKeys.some((api) => api.apiKey === key && api.minVersion <= version && version <= api.maxVersion)) {
      throw new SendError('kafka_unsupported_version', `the broker does not take version ${version} of API ${key}`);
    }
  }
  const lifetimeMs = await authenticate(kafka, connection, settings);
  // A broker also closes the connection when the sign-in expires, so the session is replaced at half its lifetime.
  const expiresAt = lifetimeMs > 0 ? performance.now() + lifetimeMs / 2 : Number.POSITIVE_INFINITY;

  return {
    isExpired: () => performance.now() > expiresAt,
    ping: () => metadata.async(connection, [], false),

    async findLeader({ name, key }) {
      // `false` keeps the broker from creating the topic. An error may concern only another partition, so the response
      // is still read.
      const { brokers, topics } = await metadata.async(connection, [name], false).catch((error) => {
        if (!(error instanceof kafka.ResponseError)) throw error;
        return (error as Kafka.ResponseError & { response: Kafka.metadataV9.MetadataResponse }).response;
      });
      const [topic] = topics;
      if (!topic) throw notKafkaError();
      if (topic.errorCode !== 0) return outcomeOfMetadataError(toKafkaError(new kafka.ProtocolError(topic.errorCode)));

      // This matches Java's producer, so that both put a given key in the same partition.
      const partition = (kafka.murmur2(key) & 0x7fff_ffff) % topic.partitions.length;
      const leaderId = topic.partitions.find(({ partitionIndex }) => partitionIndex === partition)?.leaderId;
      const broker = brokers.find(({ nodeId }) => nodeId === leaderId);
      const leader = broker && buildKafkaUrl(broker.host, broker.port);
      if (leader) return { leader, partition };
      return outcomeOfMetadataError(toKafkaError(new kafka.ProtocolError('LEADER_NOT_AVAILABLE')));
    },

    async checkIsLeader(name, partitionIndex) {
      try {
        await listOffsets.async(connection, NOT_A_REPLICA, 0, [
          { name, partitions: [{ partitionIndex, ...EARLIEST_OFFSET }] },
        ]);
        return undefined;
      } catch (error) {
        if (!(error instanceof kafka.ResponseError)) throw error;
        return outcomeOfMetadataError(toKafkaError(error.errors[0]));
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
        const response = await produce.async(connectionWith(start), ALL_IN_SYNC_REPLICAS, timeoutMs, [record]);
        if (typeof response === 'boolean' || !response.responses[0]?.partitionResponses[0]) throw notKafkaError();
        return delivered();
      } catch (error) {
        if (!(error instanceof kafka.ResponseError)) throw error;
        // The partition's own error comes after those of its records.
        return outcomeOfProduceError(toKafkaError(error.errors.at(-1)));
      }
    },
  };
}

function toKafkaError(error: Kafka.ProtocolError): KafkaError {
  const { apiId, serverErrorMessage } = error as Kafka.ProtocolError & { apiId: string; serverErrorMessage?: string };
  return { name: apiId, message: serverErrorMessage || error.message };
}

/** Returns how long the sign-in lasts in milliseconds, or 0 for no limit. */
async function authenticate(
  kafka: KafkaLibrary,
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
        : Promise.reject(notKafkaError()),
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
    const reason = cause instanceof kafka.ResponseError ? toKafkaError(cause.errors[0]).message : messageOf(cause);
    throw new SendError('broker_login_refused', `the broker refused the sign-in by ${saslMechanism}: ${reason}`);
  }
}
