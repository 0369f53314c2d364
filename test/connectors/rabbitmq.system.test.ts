import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { brokerContract, newName, openBroker } from '../support/broker-contract.js';
import { newAuthority } from '../support/certificates.js';
import { PEER_HOST, useContractBus } from '../support/destination-contract.js';
import { times } from '../support/heavy.js';
import { describeWith } from '../support/needs.js';
import { MAX_MESSAGE_BYTES, RABBITMQ_LOGIN, RABBITMQ_PROGRAMS, startRabbitmq } from '../support/rabbitmq.js';
import { until } from '../support/wait.js';

const EXCHANGE = 'approvals';
/** The class and method of `connection.open-ok`. */
const OPEN_OK = Buffer.from([0, 10, 0, 41]);

describeWith([...RABBITMQ_PROGRAMS, 'openssl'], 'RabbitMQ', () => {
  const bus = useContractBus();
  const connector = (config) => ({
    name: 'mq',
    code: 'mq',
    type: 'rabbitmq',
    config: { host: PEER_HOST, port: broker.server.proxy.port, exchange: EXCHANGE, ...config },
    credentials: RABBITMQ_LOGIN,
  });
  const open = (config) => openBroker(connector(config), bus.names);

  const broker = {
    connector,
    direct: () => connector({ host: '127.0.0.1', port: broker.server.port }),
    installName: 'amqplib@2.4',
    examples: { connector: '"rabbitmq"', subscription: 'purchase.approved' },
    maxMessageBytes: MAX_MESSAGE_BYTES,
    tooLargeCode: 'rabbitmq_406',
    async create(name, options) {
      await broker.server.channel.assertQueue(name, options);
      await broker.server.channel.bindQueue(name, EXCHANGE, name);
    },
    refuse: (name) => broker.server.channel.unbindQueue(name, EXCHANGE, name),
    /** Leaves the messages in their queue. */
    async read(name) {
      const channel = await broker.server.model.createChannel();
      const messages = [];
      for (let got = await channel.get(name); got; got = await channel.get(name)) {
        messages.push({ ...got.properties, body: String(got.content) });
      }
      await channel.close();
      return messages;
    },
    expectMessage: (message) =>
      expect(message).toMatchObject({
        deliveryMode: 2,
        contentType: 'application/json',
        messageId: message.headers['X-Idempotency-Key'],
      }),
  };
  beforeAll(async () => {
    const authority = newAuthority();
    const { key, cert } = authority.issue('rabbitmq');
    broker.server = await startRabbitmq({ key, cert });
    broker.caCert = authority.cert;
    await broker.server.channel.assertExchange(EXCHANGE, 'direct');
  }, 180_000);
  afterAll(() => broker.server?.stop());

  brokerContract(bus, broker);

  it('tells an unroutable message from its neighbours', async () => {
    const [name, { send }] = [newName(), open()];
    await broker.create(name);
    const keys = times(40, (index) => (index % 2 ? name : '无人/接收 #1'));
    const unroutable = { kind: 'refused', errorCode: 'rabbitmq_unroutable', blamesReceiver: false };
    expect(await Promise.all(keys.map((key) => send(key)))).toMatchObject(
      keys.map((key) => (key === name ? { kind: 'delivered' } : unroutable)),
    );
    expect(await broker.read(name)).toHaveLength(20);
  });

  it('names a missing exchange and a missing vhost', async () => {
    const lost = open({ exchange: 'missing' });
    const refused = { kind: 'refused', errorCode: 'rabbitmq_404' };
    expect([await lost.check(), await lost.send('a'), await lost.send('a')]).toMatchObject([refused, refused, refused]);
    expect(await open({ vhost: 'missing' }).send('a')).toMatchObject({
      kind: 'notSent',
      errorMessage: expect.stringContaining('vhost missing'),
    });
  });

  it('reaches a queue by its name through the default exchange', async () => {
    const { send, check } = open({ exchange: undefined });
    await broker.create('审批/完成 #1');
    expect([await check(), await send('审批/完成 #1')]).toMatchObject([{ kind: 'delivered' }, { kind: 'delivered' }]);
  });

  it('takes a nack as unknown, since another queue may have the message', async () => {
    const [full, other] = [newName(), newName()];
    await broker.create(full, { maxLength: 0, overflow: 'reject-publish' });
    await broker.create(other);
    await broker.server.channel.bindQueue(other, EXCHANGE, full);
    expect(await open().send(full)).toMatchObject({ kind: 'unknown', errorCode: 'rabbitmq_nack' });
    expect(await broker.read(other)).toHaveLength(1);
  });

  it('does not send headers that cannot be encoded', async () => {
    const [name, { send }] = [newName(), open()];
    await broker.create(name);
    const headers = Object.fromEntries(times(32, (index) => [`X-${index}`, 'x'.repeat(4096)]));
    expect(await send(name, {}, headers)).toMatchObject({ kind: 'permanent', errorCode: 'rabbitmq_headers_too_large' });
    expect(await send(name)).toMatchObject({ kind: 'delivered' });
  });

  it('holds messages back while the broker blocks publishers', async () => {
    const [name, { send, check }] = [newName(), open()];
    await broker.create(name);
    await broker.server.control('set_vm_memory_high_watermark', '0');
    const unblock = () => broker.server.control('set_vm_memory_high_watermark', '0.4');
    onTestFinished(unblock);
    await until(async () => (await send(name, { body: 'early', timeoutMs: 2_000 })).kind === 'unknown');
    // A slow broker also leaves a message unanswered, before it has said that it blocks.
    await until(async () => (await send(name, { body: 'early', timeoutMs: 2_000 })).errorCode === 'rabbitmq_blocked');
    const blocked = { kind: 'notSent', errorCode: 'rabbitmq_blocked' };
    expect([await send(name, { body: 'held' }), await check()]).toMatchObject([blocked, blocked]);

    await unblock();
    await until(async () => (await send(name, { body: 'last' })).kind === 'delivered');
    expect((await broker.read(name)).map(({ body }) => body)).not.toContain('held');
  });

  it('survives a broken frame that comes with the end of the handshake', async () => {
    const server = createServer((client) => {
      const upstream = connect(broker.server.port, '127.0.0.1').on('error', () => {});
      client.on('error', () => {}).on('close', () => upstream.destroy());
      client.pipe(upstream).on('data', (bytes) => {
        client.write(bytes.includes(OPEN_OK) ? Buffer.concat([bytes, Buffer.alloc(16)]) : bytes);
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    expect(await open({ port: server.address().port }).send('a')).toMatchObject({ kind: 'notSent' });
  });

  it('verifies the authority and the host name under TLS', async () => {
    const name = newName();
    await broker.create(name);
    const tls = { host: 'localhost', port: broker.server.tlsPort, tls: true, caCert: broker.caCert };
    expect(await open(tls).send(name)).toMatchObject({ kind: 'delivered' });
    expect(await open({ ...tls, caCert: null }).send(name)).toMatchObject({ kind: 'notSent' });
    expect(await open({ ...tls, host: PEER_HOST }).send(name)).toMatchObject({
      kind: 'notSent',
      errorCode: 'ERR_TLS_CERT_ALTNAME_INVALID',
    });
    expect(await broker.read(name)).toHaveLength(1);
  });
});
