import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { type Broker, buildTargetUrl, createBrokerDestination } from '../broker/destination.ts';
import { createBrokerDialer, Pool } from '../broker/pool.ts';
import { checkSharedName } from '../broker/settings.ts';
import type { ConnectorType } from '../destination.ts';
import { type BlockedSockets, blockedOutcome, loadAmqp, signIn } from './session.ts';
import { buildBrokerUrl, MAX_NAME_BYTES, type RabbitmqSettings, rabbitmqSettings } from './settings.ts';

/** What follows a `?` would be masked as a query, and `.` or `..` would vanish from the target's URL. */
const NOT_IN_ROUTING_KEY = /[?\p{Cc}]|:\/\/|^\.{0,2}$/u;
const NOT_A_ROUTING_KEY = text(
  `must be a routing key such as approvals.done, not a URL: up to ${MAX_NAME_BYTES} bytes, without "?"`,
  `须为路由键（如 approvals.done）而非网址：最多 ${MAX_NAME_BYTES} 字节，不能包含“?”`,
);

export const rabbitmqConnector: ConnectorType<RabbitmqSettings['config'], RabbitmqSettings['credentials']> = {
  channel: 'broker',
  settings: rabbitmqSettings,
  loadClient: loadAmqp,
  addresses: (config) => [{ field: 'config.host', url: buildBrokerUrl(config) }],
  trustFields: ['host', 'tls', 'caCert'],

  resolve(config, routingKey, { field, isShared }) {
    if (NOT_IN_ROUTING_KEY.test(routingKey) || Buffer.byteLength(routingKey) > MAX_NAME_BYTES) {
      throw invalidField(field, NOT_A_ROUTING_KEY);
    }
    if (isShared) checkSharedName(config, routingKey, field);
    return buildTargetUrl(buildBrokerUrl(config), config.vhost, config.exchange, routingKey);
  },

  open(connector, { guard }) {
    const [url, dial] = [buildBrokerUrl(connector.config), createBrokerDialer(guard, connector.config)];
    const blocked: BlockedSockets = new Map();
    const pool = new Pool(
      () => dial(url),
      (socket) => signIn(socket, connector, blocked),
    );
    const broker: Broker = {
      publish: async (message, { signal, start }) =>
        blockedOutcome(blocked) ?? pool.use(signal, (session) => session.publish(message, start)),
      check: async ({ signal }) => blockedOutcome(blocked) ?? pool.use(signal, (session) => session.check()),
      close: () => pool.close(),
    };
    return createBrokerDestination(connector, { url, broker, loadClient: loadAmqp });
  },
};
