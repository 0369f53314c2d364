import { mapValues } from '../../base/collections.ts';
import { type BotVendor, botConnector } from './bot.ts';
import { dingtalk } from './dingtalk.ts';
import { feishu } from './feishu.ts';
import type { BotName } from './names.ts';
import { slack } from './slack.ts';
import { wecom } from './wecom.ts';

const VENDORS: Record<BotName, BotVendor> = { feishu, dingtalk, wecom, slack };

export const BOT_CONNECTORS = mapValues(VENDORS, botConnector);
