// What all brokers share: TLS, the rule for a shared connector, and the URL that stands for a destination.

import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { invalidField } from '../../base/errors.ts';
import type { Text } from '../../base/text.ts';
import { text } from '../../base/text.ts';
import { authoritySetting } from '../certificates.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf } from '../description.ts';
import { setting } from '../description.ts';
import type { Address, ConnectorType } from '../destination.ts';
import type { Broker } from './destination.ts';
import { createBrokerDestination } from './destination.ts';
import type { Dial } from './pool.ts';
import { createBrokerDialer } from './pool.ts';

const commonSettings = {
  tls: setting(z.boolean().default(false), text('Connect by TLS', '使用 TLS 连接'), { decidesTrust: true }),
  caCert: authoritySetting({ when: { setting: 'tls' } }),
  /** The platform's credentials may reach every queue or topic, so a tenant may use only names that begin with this. */
  sharedPrefix: setting(
    blankAsNull(storedText(200)).optional(),
    text("Tenants' routing keys or topics must begin with", '租户可用的路由键或主题前缀'),
    { when: { setting: 'shared' }, isNeeded: true },
  ),
};
export type BrokerConfig = ConfigOf<typeof commonSettings>;

const NO_PREFIX = text(
  'tenants can use this shared connector only once the platform sets its sharedPrefix',
  '平台为该共享连接器设置 sharedPrefix 后，租户才能使用',
);

export interface BrokerType<Config, Credentials>
  extends Pick<
    ConnectorType<Config, Credentials>,
    'name' | 'label' | 'urlLabel' | 'settings' | 'check' | 'loadClient'
  > {
  addresses(config: Config): Address[];
  /** Says why a subscription's `url` is not a routing key, a topic or whatever this broker has. */
  refuseName(name: string): Text | false;
  /** What stands between the server and that name in a record's URL. */
  path?(config: Config): string[];
  /** Must connect only when it is used, and only through `dial`. */
  connect(connector: Connector<Config, Credentials>, dial: Dial): Broker;
}

/** Makes the connector type of a message broker. It adds the settings `tls`, `caCert` and `sharedPrefix`. */
export function brokerConnector<Config extends BrokerConfig, Credentials>(
  broker: BrokerType<Config, Credentials>,
): ConnectorType<Config, Credentials> {
  const clusterUrls = (config: Config): URL[] => broker.addresses(config).map(({ url }) => url);
  return {
    ...broker,
    kind: 'broker',
    settings: { ...broker.settings, ...commonSettings },
    clusterUrls,

    check(config, credentials) {
      // A user who sets `caCert` expects TLS, and must not silently get plain text.
      if (config.caCert && !config.tls)
        throw invalidField('config.tls', text('must be true with caCert', '填写了 caCert 时须开启'));
      broker.check?.(config, credentials);
    },

    resolve(config, name, { field, isShared }) {
      const reason = broker.refuseName(name) || (isShared && refuseSharedName(config, name));
      if (reason) throw invalidField(field, reason);
      const path = [...(broker.path?.(config) ?? []), name];
      return new URL(`/${path.map(encodeURIComponent).join('/')}`, clusterUrls(config)[0]);
    },

    open: (connector, { guard }) =>
      createBrokerDestination(broker.connect(connector, createBrokerDialer(guard, connector.config)), {
        url: clusterUrls(connector.config)[0] as URL,
        timeoutMs: connector.timeoutMs,
        loadClient: async () => broker.loadClient?.(),
      }),
  };
}

function refuseSharedName({ sharedPrefix }: BrokerConfig, name: string): Text | false {
  if (!sharedPrefix) return NO_PREFIX;
  return !name.startsWith(sharedPrefix) && text(`must begin with ${sharedPrefix}`, `须以 ${sharedPrefix} 开头`);
}
