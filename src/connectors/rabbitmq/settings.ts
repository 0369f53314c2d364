import { storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import type { BrokerConfig } from '../broker/type.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, PASSWORD, PORT, setting, USER_NAME } from '../description.ts';
import { buildServerUrl, hostnameField, portField } from '../hostname.ts';
/** AMQP gives the length of a name in one byte. */
export const MAX_NAME_BYTES = 255;

const amqpName = storedText(MAX_NAME_BYTES).refine(
  (name) => Buffer.byteLength(name) <= MAX_NAME_BYTES,
  issueMessage(`at most ${MAX_NAME_BYTES} bytes`, `最多 ${MAX_NAME_BYTES} 字节`),
);

export const rabbitmqSettings = {
  host: setting(hostnameField, text('Hostname', '服务器'), { decidesTrust: true }),
  port: setting(portField.nullish(), PORT, { placeholder: '5672 (TLS: 5671)' }),
  vhost: setting(amqpName.min(1).default('/'), text('Virtual host', '虚拟主机')),
  /** In the default exchange, a routing key is the name of a queue. */
  exchange: setting(amqpName.default(''), text('Exchange', '交换机'), {
    placeholder: text('The default one', '默认交换机'),
  }),
  username: credential(storedText(256).min(1), USER_NAME),
  password: credential(storedText(1024).min(1), PASSWORD),
};

export type RabbitmqSettings = Connector<
  ConfigOf<typeof rabbitmqSettings> & BrokerConfig,
  CredentialsOf<typeof rabbitmqSettings>
>;

export function buildBrokerUrl({ host, port, tls }: RabbitmqSettings['config']): URL {
  return tls ? buildServerUrl('amqps', host, port ?? 5671) : buildServerUrl('amqp', host, port ?? 5672);
}
