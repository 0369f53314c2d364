import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { brokerConnector } from '../broker/type.ts';
import { Cluster } from './cluster.ts';
import { loadKafka } from './session.ts';
import { type KafkaSettings, kafkaSettings, parseBrokerUrls } from './settings.ts';

/** Kafka's rule for topic names, without the names of its internal topics. */
const TOPIC = /^(?!__|\.\.?$)[\w.-]{1,249}$/;
const NOT_A_TOPIC = text(
  'must be a topic: up to 249 letters, digits, ".", "_" or "-", not beginning with "__"',
  '须为主题名：最多 249 个字母、数字、“.”、“_”或“-”，且不以“__”开头',
);

export const kafkaConnector = brokerConnector<KafkaSettings['config'], KafkaSettings['credentials']>({
  name: 'kafka',
  label: 'Kafka',
  urlLabel: text('Topic', '主题'),
  settings: kafkaSettings,
  check({ saslMechanism }, { username, password }) {
    if (!saslMechanism && (username || password))
      throw invalidField('config.saslMechanism', text('is required with credentials', '填写了凭据时必填'));
  },
  loadClient: loadKafka,
  addresses: (config) => parseBrokerUrls(config).map((url, index) => ({ field: `config.brokers.${index}`, url })),
  refuseName: (topic) => !TOPIC.test(topic) && NOT_A_TOPIC,
  connect: (connector, dial) => new Cluster(connector, dial),
});
