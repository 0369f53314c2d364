import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { buildTargetUrl, createBrokerDestination } from '../broker/destination.ts';
import { createBrokerDialer } from '../broker/pool.ts';
import { checkSharedName } from '../broker/settings.ts';
import type { ConnectorType } from '../destination.ts';
import { Cluster } from './cluster.ts';
import { loadKafka } from './session.ts';
import { type KafkaSettings, kafkaSettings, parseBrokerUrls } from './settings.ts';

/** Kafka's rule for topic names, without the names of its internal topics. */
const TOPIC = /^(?!__|\.\.?$)[\w.-]{1,249}$/;
const NOT_A_TOPIC = text(
  'must be a topic: up to 249 letters, digits, ".", "_" or "-", not beginning with "__"',
  '须为主题名：最多 249 个字母、数字、“.”、“_”或“-”，且不以“__”开头',
);

export const kafkaConnector: ConnectorType<KafkaSettings['config'], KafkaSettings['credentials']> = {
  channel: 'broker',
  settings: kafkaSettings,
  loadClient: loadKafka,
  addresses: (config) => parseBrokerUrls(config).map((url, index) => ({ field: `config.brokers.${index}`, url })),
  trustFields: ['brokers', 'tls', 'caCert'],
  clusterUrls: parseBrokerUrls,

  resolve(config, topic, { field, isShared }) {
    if (!TOPIC.test(topic)) throw invalidField(field, NOT_A_TOPIC);
    if (isShared) checkSharedName(config, topic, field);
    return buildTargetUrl(parseBrokerUrls(config)[0], topic);
  },

  open(connector, { guard }) {
    const broker = new Cluster(connector, createBrokerDialer(guard, connector.config));
    return createBrokerDestination(connector, {
      url: parseBrokerUrls(connector.config)[0],
      broker,
      loadClient: loadKafka,
    });
  },
};
