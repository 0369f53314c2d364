import type { BotVendor } from './bot.ts';

const plain = (text: string): object => ({ type: 'plain_text', text, emoji: false });
const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export const slack: BotVendor = {
  rateLimit: { max: 1, windowSec: 1 },

  body({ title, lines, button }) {
    const blocks: object[] = [{ type: 'header', text: plain(title) }];
    if (lines.length > 0) blocks.push({ type: 'section', text: plain(lines.join('\n')) });
    // A link, since Slack expects an app to acknowledge each click on a button.
    if (button) {
      blocks.push({ type: 'section', text: { type: 'mrkdwn', text: `<${escaped(button.url)}|${button.label}>` } });
    }
    return { text: escaped(title), mrkdwn: false, blocks };
  },

  // "ok", or an error's name such as "invalid_payload".
  read: (body) => (/^\w+$/.test(body.trim()) ? { ok: body.trim() === 'ok', code: body.trim() } : undefined),
};
