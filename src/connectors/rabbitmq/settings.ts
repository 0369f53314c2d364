import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { brokerConfig, brokerCredentials, checkTls } from '../broker/settings.ts';
import { buildServerUrl, hostnameField } from '../hostname.ts';

/** AMQP gives the length of a name in one byte. */
export const MAX_NAME_BYTES = 255;

const amqpName = storedText(MAX_NAME_BYTES).refine(
  (name) => Buffer.byteLength(name) <= MAX_NAME_BYTES,
  issueMessage(`at most ${MAX_NAME_BYTES} bytes`, `最多 ${MAX_NAME_BYTES} 字节`),
);

export const rabbitmqSettings = z.object({
  config: brokerConfig
    .extend({
      host: hostnameField,
      /** By default 5672, or 5671 with TLS. */
      port: z.int().min(1).max(65_535).nullish(),
      vhost: amqpName.min(1).default('/'),
      /** The empty name is the default exchange, where a routing key is the name of a queue. */
      exchange: amqpName.default(''),
    })
    .superRefine(checkTls),
  credentials: brokerCredentials,
});

export type RabbitmqSettings = z.output<typeof rabbitmqSettings>;

export function buildBrokerUrl({ host, port, tls }: RabbitmqSettings['config']): URL {
  return tls ? buildServerUrl('amqps', host, port ?? 5671) : buildServerUrl('amqp', host, port ?? 5672);
}
