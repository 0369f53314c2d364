import { createHmac } from 'node:crypto';
import { text } from '../../base/text.ts';
import type { BotVendor } from './bot.ts';
import { buildMarkdownLines, parseErrcodeReply, withoutMarkup } from './markdown.ts';

const THROTTLED = [410100, 130101];
/** How long DingTalk blocks a throttled bot. Ordinary retries would be used up before that ends. */
const BLOCKED_MS = 10 * 60 * 1000;

export function signDingtalkRequest(secret: string, timestampMs: string): string {
  return createHmac('sha256', secret).update(`${timestampMs}\n${secret}`).digest('base64');
}

export const dingtalk: BotVendor = {
  name: 'dingtalk',
  label: text('DingTalk', '钉钉'),
  signs: true,
  rateLimit: { max: 20, windowSec: 60 },

  buildBody(card, { url, secret, operationKey: msgUuid }) {
    if (secret) {
      const timestamp = String(Date.now());
      url.searchParams.set('timestamp', timestamp);
      url.searchParams.set('sign', signDingtalkRequest(secret, timestamp));
    }
    const content = { title: withoutMarkup(card.title), text: buildMarkdownLines(card).join('\n\n') };
    if (!card.button) return { msgUuid, msgtype: 'markdown', markdown: content };
    return {
      msgUuid,
      msgtype: 'actionCard',
      actionCard: { ...content, singleTitle: card.button.label, singleURL: card.button.url },
    };
  },

  parseReply(body) {
    const reply = parseErrcodeReply(body, THROTTLED);
    return reply?.blocksAll ? { ...reply, retryAfterMs: BLOCKED_MS } : reply;
  },
};
