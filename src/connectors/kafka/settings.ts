import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import type { BrokerConfig } from '../broker/type.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf, Hints } from '../description.ts';
import { credential, PASSWORD, setting, USER_NAME } from '../description.ts';
import { buildServerUrl, isHostname } from '../hostname.ts';

const MAX_BROKERS = 16;

/** Returns undefined for an invalid hostname or port. Addresses from a broker's metadata are checked here too. */
export function buildKafkaUrl(hostname: string, port: number): URL | undefined {
  return isHostname(hostname) && port >= 1 && port <= 65_535 ? buildServerUrl('kafka', hostname, port) : undefined;
}

function parseBroker(written: string): URL | undefined {
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(written) ?? [];
  return buildKafkaUrl(ipv6 ?? name ?? '', Number(port));
}

const broker = storedText(260).refine(
  parseBroker,
  issueMessage('must be host:port, without a scheme', '须为“主机:端口”，不含协议'),
);

const WITH_SASL: Hints = { when: { setting: 'saslMechanism' }, isNeeded: true };

export const kafkaSettings = {
  brokers: setting(z.array(broker).min(1).max(MAX_BROKERS), text('Brokers', 'Broker 地址'), {
    decidesTrust: true,
    placeholder: 'kafka.example.com:9092',
  }),
  saslMechanism: setting(
    blankAsNull(z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])).optional(),
    text('SASL mechanism', 'SASL 机制'),
    { placeholder: text('None', '无') },
  ),
  username: credential(storedText(256).min(1).optional(), USER_NAME, WITH_SASL),
  password: credential(storedText(1024).min(1).optional(), PASSWORD, WITH_SASL),
};

export type KafkaSettings = Connector<
  ConfigOf<typeof kafkaSettings> & BrokerConfig,
  CredentialsOf<typeof kafkaSettings>
>;

/** Validation guarantees at least one broker. */
export function parseBrokerUrls({ brokers }: KafkaSettings['config']): [URL, ...URL[]] {
  return brokers.map(parseBroker) as [URL, ...URL[]];
}
