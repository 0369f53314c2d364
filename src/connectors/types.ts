import { mapValues } from '../base/collections.ts';
import { invalidField, NeedsNewerRelease } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { type BotVendor, botConnector } from './bots/bot.ts';
import { dingtalk } from './bots/dingtalk.ts';
import { feishu } from './bots/feishu.ts';
import type { BotName } from './bots/names.ts';
import { slack } from './bots/slack.ts';
import { wecom } from './bots/wecom.ts';
import { chatConnector } from './chat-apps/app.ts';
import { dingtalkApp } from './chat-apps/dingtalk.ts';
import { feishuApp } from './chat-apps/feishu.ts';
import { slackApp } from './chat-apps/slack.ts';
import { wecomApp } from './chat-apps/wecom.ts';
import { type ConnectorRow, isUsableBy, readConnectors } from './connector.ts';
import type { Channel, ConnectorType } from './destination.ts';
import { emailConnector } from './email/type.ts';
import { httpConnector } from './http/type.ts';
import { kafkaConnector } from './kafka/type.ts';
import { rabbitmqConnector } from './rabbitmq/type.ts';
import { smsConnector } from './sms/type.ts';

const BOT_VENDORS: Record<BotName, BotVendor> = { feishu, dingtalk, wecom, slack };

const CONNECTOR_TYPES = {
  http: httpConnector,
  webhook: httpConnector,
  email: emailConnector,
  sms: smsConnector,
  ...mapValues(BOT_VENDORS, botConnector),
  feishuApp: chatConnector(feishuApp),
  wecomApp: chatConnector(wecomApp),
  dingtalkApp: chatConnector(dingtalkApp),
  slackApp: chatConnector(slackApp),
  rabbitmq: rabbitmqConnector,
  kafka: kafkaConnector,
} satisfies Record<string, ConnectorType>;

export type ConnectorTypeName = keyof typeof CONNECTOR_TYPES;
export const CONNECTOR_TYPE_NAMES = Object.keys(CONNECTOR_TYPES) as ConnectorTypeName[];

export function isKnownConnectorType(type: string): boolean {
  return Object.hasOwn(CONNECTOR_TYPES, type);
}

export function getConnectorType(connector: { type: string }): ConnectorType {
  if (!isKnownConnectorType(connector.type)) throw new NeedsNewerRelease(`the connector type ${connector.type}`);
  return CONNECTOR_TYPES[connector.type as ConnectorTypeName];
}

/**
 * Reads the connector that `field` refers to in something that a tenant is saving. Throws a 400 unless the tenant may
 * use the connector and it is of one of these channels.
 */
export async function readReferencedConnector(
  db: Queryable,
  tenantId: string,
  id: number | null | undefined,
  channels: Channel[],
  field = 'connectorId',
): Promise<ConnectorRow | undefined> {
  if (!id) return undefined;
  const row = (await readConnectors(db, [id])).get(id);
  if (!row || !isUsableBy(row, tenantId)) throw invalidField(field, text('no such connector', '连接器不存在'));
  if (channels.includes(getConnectorType(row).channel)) return row;
  const allowed = CONNECTOR_TYPE_NAMES.filter((type) => channels.includes(getConnectorType({ type }).channel)).join(
    ', ',
  );
  throw invalidField(field, text(`must be a connector of type ${allowed}`, `只能使用以下类型的连接器：${allowed}`));
}
