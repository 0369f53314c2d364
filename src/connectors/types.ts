// The connector types that one bus knows: ours, and those that its host or a plugin adds.

import { NeedsNewerRelease } from '../base/errors.ts';
import { adoptType } from './added.ts';
import { botConnector } from './bots/bot.ts';
import { dingtalk } from './bots/dingtalk.ts';
import { feishu } from './bots/feishu.ts';
import { slack } from './bots/slack.ts';
import { wecom } from './bots/wecom.ts';
import { chatAppConnector } from './chat-apps/app.ts';
import { CHAT_APPS } from './chat-apps/apps.ts';
import type { ConnectorType } from './destination.ts';
import { emailConnector } from './email/type.ts';
import { httpConnector } from './http/type.ts';
import { kafkaConnector } from './kafka/type.ts';
import { rabbitmqConnector } from './rabbitmq/type.ts';
import { smsConnector } from './sms/type.ts';

const BUILT_IN: ConnectorType[] = [
  httpConnector,
  { ...httpConnector, name: 'webhook', label: 'Webhook' },
  rabbitmqConnector,
  kafkaConnector,
  emailConnector,
  smsConnector,
  ...CHAT_APPS.map(chatAppConnector),
  ...[feishu, dingtalk, wecom, slack].map(botConnector),
];

export class ConnectorTypes {
  readonly all = [...BUILT_IN];

  constructor(readonly added: ConnectorType[] = []) {
    if (!Array.isArray(added)) throw new TypeError('connectorTypes must be a list.');
    for (const type of added.map(adoptType)) {
      if (this.find(type.name)) throw new TypeError(`There are two connector types named ${type.name}.`);
      this.all.push(type);
    }
  }

  find(name: string): ConnectorType | undefined {
    return this.all.find((type) => type.name === name);
  }

  of({ type }: { type: string }): ConnectorType {
    const found = this.find(type);
    if (!found) throw new NeedsNewerRelease(`the connector type ${type}, or the plugin that adds it`);
    return found;
  }
}

export function isBuiltIn(type: string): boolean {
  return BUILT_IN.some(({ name }) => name === type);
}

/** Only a worker that serves this queue takes the jobs behind a connector of an added type. */
export function queueOfType(type: string): string {
  return `connector-type:${type}`;
}
