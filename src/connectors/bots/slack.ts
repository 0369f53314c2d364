import { oneLine } from '../../base/one-line.ts';
import { isSuccess } from '../../outbound/outcome.ts';
import type { BotVendor } from './bot.ts';

/** Slack does not say how it counts, so an emoji is taken for two. */
const MAX_HEADER_UNITS = 150;

const plain = (text: string): object => ({ type: 'plain_text', text, emoji: false });
const escaped = (text: string): string => text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export const slack: BotVendor = {
  rateLimit: { max: 1, windowSec: 1 },

  body({ title, lines, button }) {
    const header = title.length > MAX_HEADER_UNITS ? oneLine(title, MAX_HEADER_UNITS / 2) : title;
    const blocks: object[] = [{ type: 'header', text: plain(header) }];
    if (lines.length > 0) blocks.push({ type: 'section', text: plain(lines.join('\n')) });
    // A link, since Slack expects an app to acknowledge each click on a button.
    if (button) {
      blocks.push({ type: 'section', text: { type: 'mrkdwn', text: `<${escaped(button.url)}|${button.label}>` } });
    }
    return { text: escaped(title), mrkdwn: false, blocks };
  },

  read(body, status) {
    const code = body.trim();
    if (code === 'ok') return { ok: true };
    // An error has a status and a name such as "invalid_payload". In a 2xx, from a relay say, a word could mean success.
    return !isSuccess(status) && /^[a-z_]+$/.test(code) ? { ok: false, code } : undefined;
  },
};
