import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { brokerDestination, targetUrl } from '../broker/destination.ts';
import { brokerDialler } from '../broker/pool.ts';
import { checkSharedName } from '../broker/settings.ts';
import type { ConnectorType } from '../destination.ts';
import { Cluster } from './cluster.ts';
import { loadKafka } from './session.ts';
import { brokerUrlsOf, type KafkaSettings, kafkaSettings } from './settings.ts';

/** Kafka's own rule, less the names that it keeps for itself. */
const TOPIC = /^(?!__|\.\.?$)[\w.-]{1,249}$/;
const NOT_A_TOPIC = text(
  'must be a topic: up to 249 letters, digits, ".", "_" or "-", not beginning with "__"',
  '须为主题名：最多 249 个字母、数字、“.”、“_”或“-”，且不以“__”开头',
);

export const kafkaConnector: ConnectorType<KafkaSettings['config'], KafkaSettings['credentials']> = {
  channel: 'broker',
  settings: kafkaSettings,
  loadClient: loadKafka,
  addresses: (config) => brokerUrlsOf(config).map((url, index) => ({ field: `config.brokers.${index}`, url })),

  resolve(config, topic, { field, isShared }) {
    if (!TOPIC.test(topic)) throw invalidField(field, NOT_A_TOPIC);
    if (isShared) checkSharedName(config, topic, field);
    return targetUrl(brokerUrlsOf(config)[0], topic);
  },

  open(connector, { guard }) {
    const broker = new Cluster(connector, brokerDialler(guard, connector.config));
    return brokerDestination(connector, { url: brokerUrlsOf(connector.config)[0], broker, loadClient: loadKafka });
  },
};
