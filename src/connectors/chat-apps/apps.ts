import type { ChatApp } from './app.ts';
import { dingtalkApp } from './dingtalk.ts';
import { feishuApp } from './feishu.ts';
import type { ChatRules } from './rules.ts';
import { slackApp } from './slack.ts';
import { wecomApp } from './wecom.ts';

export const CHAT_APPS: ChatApp[] = [feishuApp, wecomApp, dingtalkApp, slackApp];

/** Undefined for a connector that is not a chat app. */
export function chatRulesOf(connector: { type: string } | undefined): ChatRules | undefined {
  return CHAT_APPS.find(({ name }) => name === connector?.type)?.rules;
}
