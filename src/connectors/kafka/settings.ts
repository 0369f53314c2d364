import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { addIssue, issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import { brokerConfig, brokerCredentials, checkTls } from '../broker/settings.ts';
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

const shape = z.object({
  config: brokerConfig
    .extend({
      brokers: z.array(broker).min(1).max(MAX_BROKERS),
      saslMechanism: blankAsNull(z.enum(['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'])).optional(),
    })
    .superRefine(checkTls),
  credentials: brokerCredentials.partial(),
});

export type KafkaSettings = z.output<typeof shape>;

export const kafkaSettings = shape.superRefine(({ config, credentials }, context) => {
  if (config.saslMechanism) {
    const reason = text('is required with saslMechanism', '填写了 saslMechanism 时必填');
    for (const field of ['username', 'password'] as const) {
      if (!credentials[field]) addIssue(context, reason, ['credentials', field]);
    }
  } else if (credentials.username || credentials.password) {
    addIssue(context, text('is required with credentials', '填写了凭据时必填'), ['config', 'saslMechanism']);
  }
});

/** Validation guarantees at least one broker. */
export function parseBrokerUrls({ brokers }: KafkaSettings['config']): [URL, ...URL[]] {
  return brokers.map(parseBroker) as [URL, ...URL[]];
}
