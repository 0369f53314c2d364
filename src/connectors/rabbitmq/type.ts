import { text } from '../../base/text.ts';
import { Pool } from '../broker/pool.ts';
import { brokerConnector } from '../broker/type.ts';
import { type BlockedSockets, blockedOutcome, loadAmqp, signIn } from './session.ts';
import { buildBrokerUrl, MAX_NAME_BYTES, type RabbitmqSettings, rabbitmqSettings } from './settings.ts';

/** What follows a `?` would be masked as a query, and `.` or `..` would vanish from the target's URL. */
const NOT_IN_ROUTING_KEY = /[?\p{Cc}]|:\/\/|^\.{0,2}$/u;
const NOT_A_ROUTING_KEY = text(
  `must be a routing key such as approvals.done, not a URL: up to ${MAX_NAME_BYTES} bytes, without "?"`,
  `须为路由键（如 approvals.done）而非网址：最多 ${MAX_NAME_BYTES} 字节，不能包含“?”`,
);

export const rabbitmqConnector = brokerConnector<RabbitmqSettings['config'], RabbitmqSettings['credentials']>({
  name: 'rabbitmq',
  label: 'RabbitMQ',
  urlLabel: text('Routing key', '路由键'),
  settings: rabbitmqSettings,
  loadClient: loadAmqp,
  addresses: (config) => [{ field: 'config.host', url: buildBrokerUrl(config) }],
  refuseName: (key) => (NOT_IN_ROUTING_KEY.test(key) || Buffer.byteLength(key) > MAX_NAME_BYTES) && NOT_A_ROUTING_KEY,
  path: ({ vhost, exchange }) => [vhost, exchange],

  connect(connector, dial) {
    const blocked: BlockedSockets = new Map();
    const pool = new Pool(
      () => dial(buildBrokerUrl(connector.config)),
      (socket) => signIn(socket, connector, blocked),
    );
    return {
      publish: async (message, { signal, start }) =>
        blockedOutcome(blocked) ?? pool.use(signal, (session) => session.publish(message, start)),
      check: async ({ signal }) => blockedOutcome(blocked) ?? pool.use(signal, (session) => session.check()),
      close: () => pool.close(),
    };
  },
});
