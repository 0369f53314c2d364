// Each bot vendor's display name, and whether it can require a signature or a keyword. The console imports this.
import { text } from '../../base/text.ts';

export const BOT_NAMES = {
  feishu: { name: text('Feishu', '飞书'), signs: true },
  dingtalk: { name: text('DingTalk', '钉钉'), signs: true },
  wecom: { name: text('WeCom', '企业微信'), signs: false },
  slack: { name: text('Slack', 'Slack 机器人'), signs: false },
};

export type BotName = keyof typeof BOT_NAMES;
