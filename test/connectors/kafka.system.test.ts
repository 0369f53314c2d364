import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { brokerContract, newName, openBroker } from '../support/broker-contract.js';
import { CONNECTORS } from '../support/client.js';
import { FORBIDDEN, PEER_HOST, useContractBus } from '../support/destination-contract.js';
import { KAFKA_LOGIN, KAFKA_PROGRAMS, MAX_MESSAGE_BYTES, PARTITIONS, startKafka } from '../support/kafka.js';
import { describeWith } from '../support/needs.js';
import { freePort } from '../support/wait.js';

/** A TCP server for the current test. Gives its `host:port`. */
async function listen(onSocket, port = 0, host = '127.0.0.1') {
  const server = createServer((socket) => onSocket(socket.on('error', () => {}).resume()));
  await once(server.listen(port, host), 'listening');
  onTestFinished(() => void server.close());
  return `${host}:${server.address().port}`;
}

describeWith(KAFKA_PROGRAMS, 'Kafka', () => {
  const bus = useContractBus();
  const connector = (config, credentials) => ({ name: 'stream', code: 'stream', type: 'kafka', config, credentials });
  const open = (config, credentials) => openBroker(connector(config, credentials), bus.names);
  const direct = () => `127.0.0.1:${broker.server.ports.direct}`;
  async function newTopic() {
    const name = newName();
    await broker.create(name);
    return name;
  }

  const broker = {
    connector: () =>
      connector({ brokers: [`${PEER_HOST}:${broker.server.proxy.port}`], saslMechanism: 'PLAIN' }, KAFKA_LOGIN),
    direct: () => connector({ brokers: [direct()] }),
    installName: '@platformatic/kafka@1',
    examples: { connector: '"kafka"', subscription: 'approval-events' },
    maxMessageBytes: MAX_MESSAGE_BYTES,
    tooLargeCode: 'kafka_message_too_large',
    create: (name) => broker.server.createTopic(name),
    refuse: (name) => broker.server.deleteTopic(name),
    read: (name) => broker.server.read(name),
    expectMessage: (message, key) => expect(message.key).toBe(key),
  };
  beforeAll(async () => {
    broker.server = await startKafka();
  }, 600_000);
  afterAll(() => broker.server?.stop());

  brokerContract(bus, broker);

  it("puts a key in the partition that Java's producer would choose", async () => {
    const [topic, { send }] = [await newTopic(), open({ brokers: [direct()] })];
    // The results of Kafka's own Utils.murmur2.
    const hashes = { 21: -973932308, foobar: -790332482, abc: 479470107, 'a-little-bit-long-string': -985981536 };
    for (const key of Object.keys(hashes)) await send(topic, { key });
    const stored = await broker.read(topic);
    expect(stored).toHaveLength(4);
    for (const { key, partition } of stored) expect(partition).toBe((hashes[key] & 0x7fff_ffff) % PARTITIONS);
  });

  it('refuses an unknown topic, and does not create it', async () => {
    expect(await open({ brokers: [direct()] }).send('missing')).toMatchObject({
      kind: 'refused',
      errorCode: 'kafka_unknown_topic_or_partition',
      blamesReceiver: false,
    });
    // The broker creates topics in the order in which it is asked.
    await newTopic();
    expect(await broker.server.topics()).not.toContain('missing');
  });

  it('does not write to a broker that is named as the leader and does not have the partition', async () => {
    const [topic, { proxy }] = [await newTopic(), broker.server];
    const { send } = openBroker(broker.connector(), bus.names);
    // The second request with the topic's name follows the metadata. Under another name, the broker does not lead it.
    let seen = 0;
    proxy.onRequest = (bytes) => {
      if (bytes.includes(topic) && ++seen === 2) bytes.write('x', bytes.indexOf(topic));
    };
    expect(await send(topic)).toMatchObject({ kind: 'refused', errorCode: 'kafka_unknown_topic_or_partition' });
    expect(seen).toBe(2);
  });

  it('does not dial a forbidden address that the broker advertises', async () => {
    const { astray } = broker.server.ports;
    const dialled = [];
    await listen((socket) => dialled.push(socket.destroy()), astray, FORBIDDEN);
    expect(await open({ brokers: [`127.0.0.1:${astray}`] }).send(await newTopic())).toMatchObject({
      kind: 'permanent',
      errorCode: 'address_refused',
      errorMessage: expect.stringContaining(FORBIDDEN),
    });
    expect(dialled).toEqual([]);
  });

  it('does not dial an advertised name that leads to a forbidden address', async () => {
    const { port } = broker.server.proxy;
    const dialled = [];
    await listen((socket) => dialled.push(socket.destroy()), port, FORBIDDEN);
    bus.names.address = FORBIDDEN;
    onTestFinished(() => {
      bus.names.address = '127.0.0.1';
    });
    const { send } = open({ brokers: [`127.0.0.1:${port}`], saslMechanism: 'PLAIN' }, KAFKA_LOGIN);
    expect(await send(await newTopic())).toMatchObject({ kind: 'permanent', errorCode: 'address_refused' });
    expect(dialled).toEqual([]);
  });

  it('goes on to the next broker when one is down, hangs, or is no Kafka', async () => {
    const web = await listen((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    const brokers = [`127.0.0.1:${await freePort()}`, await listen(() => {}), web, direct()];
    expect(await open({ brokers }).send(await newTopic())).toMatchObject({ kind: 'delivered' });
    expect(await open({ brokers: [web] }).send('a')).toMatchObject({ kind: 'notSent', errorCode: 'unreadable_reply' });
  });

  it('refuses an answer whose lengths lead backwards', async () => {
    // Lets all through, but for its answer to ListOffsets: 2^31 - 1 topics, the second with a name of length -6.
    const front = await listen((socket) => {
      const [host, port] = direct().split(':');
      const behind = connect(port, host).on('error', () => {});
      socket.on('close', () => behind.destroy());
      const portOf = (address) => Buffer.from(Number(address).toString(16).padStart(8, '0'), 'hex').toString('latin1');
      behind.on('data', (answer) =>
        socket.write(answer.toString('latin1').replace(portOf(port), portOf(socket.localPort)), 'latin1'),
      );
      socket.on('data', (request) => {
        if (request.readInt16BE(4) !== 2) behind.write(request);
        else
          socket.write(Buffer.from(`00000014${request.toString('hex', 8, 12)}000000007fffffff000000000000fffa`, 'hex'));
      });
    });
    expect(await open({ brokers: [front] }).send(await newTopic())).toMatchObject({
      kind: 'notSent',
      errorCode: 'unreadable_reply',
    });
  });

  it.each(['SCRAM-SHA-256', 'SCRAM-SHA-512'])('signs in by %s under TLS', async (saslMechanism) => {
    const { ports, caCert } = broker.server;
    const [topic, config] = [
      await newTopic(),
      { brokers: [`localhost:${ports.secure}`], tls: true, caCert, saslMechanism },
    ];
    const send = (change, login = KAFKA_LOGIN) => open({ ...config, ...change }, login).send(topic);
    expect(await send()).toMatchObject({ kind: 'delivered' });
    const refused = { kind: 'notSent', errorCode: 'broker_login_refused' };
    expect(await send({}, { ...KAFKA_LOGIN, password: 'wrong' })).toMatchObject(refused);
    expect(await send({ saslMechanism: 'PLAIN' })).toMatchObject(refused);
    expect(await send({ caCert: null })).toMatchObject({ kind: 'notSent' });
    expect(await send({ brokers: [`${PEER_HOST}:${ports.secure}`] })).toMatchObject({
      kind: 'notSent',
      errorCode: 'ERR_TLS_CERT_ALTNAME_INVALID',
    });
    expect(await broker.read(topic)).toHaveLength(1);
  });

  it("keeps a subscription's own headers from a broker that is added later", async () => {
    const api = await bus.tenant();
    const { id: connectorId } = await api.post(CONNECTORS, broker.direct());
    await api.subscribe('a', { connectorId, headers: { 'X-Team': 'secret' } });
    const config = { brokers: [direct(), '127.0.0.1:1'] };
    expect(await api.request('PUT', `${CONNECTORS}/${connectorId}`, { config })).toMatchObject({ status: 409 });
  });
});
