// A real Kafka broker in KRaft mode on loopback ports, from Maven's jars.

import { rmSync, writeFileSync } from 'node:fs';
import { Connection, createTopicsV7, deleteTopicsV6, fetchV12, metadataV12 } from '@platformatic/kafka';
import { newAuthority } from './certificates.js';
import { launch, ROOT, succeed } from './cli.js';
import { FORBIDDEN, PEER_HOST } from './destination-contract.js';
import { classPathOf } from './maven.js';
import { serverFolder } from './postgres.js';
import { findProgram } from './programs.js';
import { startTcpProxy } from './proxy.js';
import { freePort, until } from './wait.js';

export const KAFKA_PROGRAMS = ['java', 'mvn', 'openssl'];
export const KAFKA_LOGIN = { username: 'bus', password: 'kafka-password-for-tests' };
export const PARTITIONS = 3;
export const MAX_MESSAGE_BYTES = 100_000;

const JAVA_FLAGS = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Xmx512m', '-Djava.net.preferIPv4Stack=true'];

function propertiesOf(folder, ports, proxyPort) {
  const { username, password } = KAFKA_LOGIN;
  const plain = `org.apache.kafka.common.security.plain.PlainLoginModule required user_${username}="${password}";`;
  const scram = 'org.apache.kafka.common.security.scram.ScramLoginModule required;';
  return {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'log.dirs': `${folder}/data`,
    'controller.quorum.voters': `1@127.0.0.1:${ports.controller}`,
    'controller.listener.names': 'CONTROLLER',
    'inter.broker.listener.name': 'DIRECT',
    listeners: Object.entries(ports).map(([name, port]) => `${name.toUpperCase()}://127.0.0.1:${port}`),
    'advertised.listeners': [
      `DIRECT://127.0.0.1:${ports.direct}`,
      `PROXIED://${PEER_HOST}:${proxyPort}`,
      `SECURE://localhost:${ports.secure}`,
      `ASTRAY://${FORBIDDEN}:${ports.astray}`,
    ],
    'listener.security.protocol.map':
      'CONTROLLER:PLAINTEXT,DIRECT:PLAINTEXT,PROXIED:SASL_PLAINTEXT,SECURE:SASL_SSL,ASTRAY:PLAINTEXT',
    'listener.name.proxied.sasl.enabled.mechanisms': 'PLAIN',
    'listener.name.proxied.plain.sasl.jaas.config': plain,
    'listener.name.secure.sasl.enabled.mechanisms': 'SCRAM-SHA-256,SCRAM-SHA-512',
    'listener.name.secure.scram-sha-256.sasl.jaas.config': scram,
    'listener.name.secure.scram-sha-512.sasl.jaas.config': scram,
    'ssl.keystore.type': 'PEM',
    'ssl.keystore.location': `${folder}/keystore.pem`,
    // On, so that a test can show that the bus does not ask for it.
    'auto.create.topics.enable': true,
    'message.max.bytes': MAX_MESSAGE_BYTES,
    'log.cleaner.enable': false,
    'log.index.size.max.bytes': 4096,
    // A killed broker can register again only once its session has run out.
    'broker.session.timeout.ms': 6000,
    'broker.heartbeat.interval.ms': 500,
  };
}

export async function startKafka() {
  const folder = serverFolder('zenith-kafka-');
  const jars = await classPathOf(`${ROOT}test/fixtures/kafka`, folder);
  const ports = {};
  for (const name of ['controller', 'direct', 'proxied', 'secure', 'astray']) ports[name] = await freePort();
  const proxy = await startTcpProxy(ports.proxied);
  const authority = newAuthority();
  const { key, cert } = authority.issue('kafka');
  writeFileSync(`${folder}/keystore.pem`, key + cert);
  const properties = Object.entries(propertiesOf(folder, ports, proxy.port));
  writeFileSync(`${folder}/server.properties`, properties.map((pair) => pair.join('=')).join('\n'));

  const java = (...args) => launch(findProgram('java'), [...JAVA_FLAGS, '-cp', jars, ...args], { cwd: folder });
  const users = ['SCRAM-SHA-256', 'SCRAM-SHA-512'].flatMap((mechanism) => [
    '--add-scram',
    `${mechanism}=[name=${KAFKA_LOGIN.username},password=${KAFKA_LOGIN.password}]`,
  ]);
  const format = ['format', '-t', 'emVuaXRoLWJ1cy10ZXN0cw', '-c', 'server.properties', ...users];
  await succeed(java('kafka.tools.StorageTool', ...format));

  async function ask({ api }, ...args) {
    const connection = new Connection('tests').on('error', () => {});
    await connection.connect('127.0.0.1', ports.direct);
    return api.async(connection, ...args).finally(() => connection.close());
  }

  async function read(topic) {
    const partitions = Array.from({ length: PARTITIONS }, (_item, partition) => ({
      partition,
      currentLeaderEpoch: -1,
      fetchOffset: 0n,
      lastFetchedEpoch: -1,
      partitionMaxBytes: 2 ** 24,
    }));
    const { responses } = await ask(fetchV12, 0, 0, 2 ** 26, 0, 0, -1, [{ topicId: topic, partitions }], [], '');
    return responses[0].partitions.flatMap(({ partitionIndex, records }) =>
      (records ?? [])
        .flatMap((batch) => batch.records)
        .map((record) => ({
          partition: partitionIndex,
          key: String(record.key),
          body: String(record.value),
          headers: Object.fromEntries(record.headers.map((pair) => pair.map(String))),
        })),
    );
  }

  let server;
  const kafka = {
    ports,
    proxy,
    caCert: authority.cert,
    read: (topic) => until(() => read(topic)),
    topics: async () => (await ask(metadataV12, null)).topics.map(({ name }) => name),
    async createTopic(name) {
      const topic = { name, numPartitions: PARTITIONS, replicationFactor: 1, assignments: [], configs: [] };
      await ask(createTopicsV7, [topic], 30_000, false);
      await kafka.read(name);
    },
    async deleteTopic(name) {
      await ask(deleteTopicsV6, [{ name }], 30_000);
      await until(async () => !(await kafka.topics()).includes(name));
    },
    async start() {
      server = java('kafka.Kafka', 'server.properties');
      await until(() => server.code !== undefined || kafka.topics(), 120_000, 200);
      if (server.code !== undefined) throw new Error(`Kafka did not start:\n${server.stdout}${server.stderr}`);
    },
    kill: () => server.kill(),
    async stop() {
      await Promise.all([server.kill(), proxy.close()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await kafka.start().catch((error) => kafka.stop().then(() => Promise.reject(error)));
  return kafka;
}
