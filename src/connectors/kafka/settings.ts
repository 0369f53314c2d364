import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { addIssue, issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import { brokerConfig, brokerCredentials, checkTls } from '../broker/settings.ts';
import { isHost, serverUrl } from '../host.ts';

const MAX_BROKERS = 16;

/** Undefined for what is no host and port. A broker's own list of addresses comes through here too. */
export function kafkaUrl(host: string, port: number): URL | undefined {
  return isHost(host) && port >= 1 && port <= 65_535 ? serverUrl('kafka', host, port) : undefined;
}

function parseBroker(written: string): URL | undefined {
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(written) ?? [];
  return kafkaUrl(ipv6 ?? name ?? '', Number(port));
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
    const why = text('is required with saslMechanism', '填写了 saslMechanism 时必填');
    for (const field of ['username', 'password'] as const) {
      if (!credentials[field]) addIssue(context, why, ['credentials', field]);
    }
  } else if (credentials.username || credentials.password) {
    addIssue(context, text('is required with credentials', '填写了凭据时必填'), ['config', 'saslMechanism']);
  }
});

/** The settings have at least one. */
export function brokerUrlsOf({ brokers }: KafkaSettings['config']): [URL, ...URL[]] {
  return brokers.map(parseBroker) as [URL, ...URL[]];
}
