// An ordered subscription to a real RabbitMQ, observed by a consumer of its durable queue.
import { CONNECTORS } from '../../support/client.js';
import { findProgram } from '../../support/programs.js';
import { RABBITMQ_LOGIN, RABBITMQ_PROGRAMS, startRabbitmq } from '../../support/rabbitmq.js';
import { deferred } from '../../support/wait.js';
import { ALL_EVENTS, everyEvent, numberOf } from '../events.js';
import { deliveriesTo } from '../ledger.js';
import { Observer } from '../observer.js';

const QUEUE = 'approvals';
const MAX_CONCURRENCY = 32;
/** What the bus promises for a receiver that goes down. */
const MAY_PARK = { sends: MAX_CONCURRENCY + 5 };

export async function openBroker() {
  if (!RABBITMQ_PROGRAMS.every(findProgram)) throw new Error('Install RabbitMQ, or pass --without-broker.');
  const observer = new Observer();
  const rabbitmq = await startRabbitmq();
  const emptied = deferred();
  /** Each attempt has a signature and a number of its own. */
  const attemptsSeen = new Set();
  let subscription;

  function receive({ fields, properties: { type, headers } }) {
    if (type === 'last') return emptied.resolve();
    const attempt = `${headers['X-Zenith-Signature']} ${headers['X-Zenith-Attempt']}`;
    // A broker that is killed forgets its consumer's last acknowledgements. That repeat is not the bus's.
    if (fields.redelivered && attemptsSeen.has(attempt)) return;
    attemptsSeen.add(attempt);
    const eventId = headers['X-Zenith-Event-Id'];
    observer.receive(eventId);
    channel.latestEvent = Math.max(channel.latestEvent, numberOf(eventId));
  }

  async function consume() {
    const consumer = rabbitmq.channel;
    await consumer.consume(QUEUE, (message) => {
      receive(message);
      consumer.ack(message);
    });
  }

  const channel = {
    name: 'broker',
    observer,
    latestEvent: 0,
    faults: {
      'broker killed': { mayPark: MAY_PARK, inflict: () => rabbitmq.killAtOnce().then(rabbitmq.start).then(consume) },
      'broker connections cut': { mayPark: MAY_PARK, inflict: () => rabbitmq.proxy.cut() },
    },
    async start(anyWorker) {
      await rabbitmq.channel.assertQueue(QUEUE, { durable: true });
      await rabbitmq.saveQueues();
      await consume();
      const { api } = anyWorker();
      const { id: connectorId } = await api.post(CONNECTORS, {
        name: 'broker',
        code: 'broker',
        type: 'rabbitmq',
        config: { host: '127.0.0.1', port: rabbitmq.proxy.port },
        credentials: RABBITMQ_LOGIN,
        cooldownSec: 1,
      });
      const limits = { maxAttempts: 50, maxConcurrency: MAX_CONCURRENCY };
      subscription = await api.subscribe(QUEUE, { ...ALL_EVENTS, connectorId, ordering: 'instance', ...limits });
    },
    expected: (accepted) => everyEvent(accepted, true),
    finish() {
      rabbitmq.channel.sendToQueue(QUEUE, Buffer.alloc(0), { type: 'last' });
      return emptied.promise;
    },
    jobs: () => deliveriesTo(subscription),
    close: rabbitmq.stop,
  };
  return channel;
}
