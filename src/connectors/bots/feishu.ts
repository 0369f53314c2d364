import { createHmac } from 'node:crypto';
import { text } from '../../base/text.ts';
import { unixNow } from '../../outbound/signature.ts';
import type { ReplyHeaders } from '../vendor-reply.ts';
import type { BotVendor } from './bot.ts';

export const THROTTLED = [11232, 11233, 11247, 99991400];
/** Feishu also uses this code for a malformed request, so only the message tells them apart. */
const THROTTLED_OR_MALFORMED = 9499;
const SERVER_FAULT = 19006;

const plainText = (content: string): object => ({ tag: 'plain_text', content });

export function signFeishuRequest(secret: string, timestamp: string): string {
  // The secret is part of the key, and the message is empty.
  return createHmac('sha256', `${timestamp}\n${secret}`).digest('base64');
}

/** Feishu sends no Retry-After. This header has the seconds until its rate limit is reset. */
export function readResetMs(headers: ReplyHeaders | undefined): number | undefined {
  return Number(headers?.['x-ogw-ratelimit-reset']) * 1000 || undefined;
}

export const feishu: BotVendor = {
  name: 'feishu',
  label: text('Feishu', '飞书'),
  signs: true,
  // This keeps within both of Feishu's limits: 5 a second and 100 a minute.
  rateLimit: { max: 5, windowSec: 3 },

  buildBody({ title, lines, button, keyword }, { secret }) {
    const timestamp = String(unixNow());
    const elements: object[] = lines.map((line) => ({ tag: 'div', text: plainText(line) }));
    if (button) {
      elements.push({
        tag: 'action',
        actions: [{ tag: 'button', type: 'primary', text: plainText(button.label), url: button.url }],
      });
    }
    return {
      ...(secret && { timestamp, sign: signFeishuRequest(secret, timestamp) }),
      msg_type: 'interactive',
      // Feishu looks for the keyword in the title.
      card: { header: { title: plainText(keyword ? `${title} ${keyword}` : title), template: 'blue' }, elements },
    };
  },

  parseReply(body, _status, headers) {
    const { code, msg: message } = JSON.parse(body);
    if (typeof code !== 'number') return undefined;
    const blocksAll = THROTTLED.includes(code) || (code === THROTTLED_OR_MALFORMED && /too many/i.test(message));
    return {
      ok: code === 0,
      code,
      message,
      blocksAll,
      retryAfterMs: readResetMs(headers),
      unknown: code === SERVER_FAULT,
    };
  },
};
