import { oneLine, text } from '../../base/text.ts';
import { isSuccess } from '../../outbound/outcome.ts';
import type { BotCard, BotVendor } from './bot.ts';

/** In UTF-16 code units. Slack does not say how it counts, so an emoji is counted as two. */
const MAX_HEADER_UNITS = 150;
const MAX_SECTION_UNITS = 3_000;

export const slackPlainText = (text: string): object => ({ type: 'plain_text', text, emoji: false });
const escapeMarkup = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

export function buildSlackBlocks({ title, lines, button }: BotCard): { text: string; blocks: object[] } {
  const cut = (line: string, units: number): string => (line.length > units ? oneLine(line, units / 2) : line);
  const whole = lines.join('\n');
  const sections = whole.length > MAX_SECTION_UNITS ? lines : [whole].filter(Boolean);
  const blocks: object[] = [
    { type: 'header', text: slackPlainText(cut(title, MAX_HEADER_UNITS)) },
    ...sections.map((section) => ({ type: 'section', text: slackPlainText(cut(section, MAX_SECTION_UNITS)) })),
  ];
  // This is a link because Slack expects an app to acknowledge each click on a button.
  if (button)
    blocks.push({ type: 'section', text: { type: 'mrkdwn', text: `<${escapeMarkup(button.url)}|${button.label}>` } });
  return { text: escapeMarkup(title), blocks };
}

export const slack: BotVendor = {
  name: 'slack',
  label: text('Slack', 'Slack 机器人'),
  rateLimit: { max: 1, windowSec: 1 },

  buildBody: (card) => ({ ...buildSlackBlocks(card), mrkdwn: false }),

  parseReply(body, status) {
    const code = body.trim();
    if (code === 'ok') return { ok: true };
    // Slack's errors have an error status and a name such as "invalid_payload". Any other word in a 2xx, perhaps from a
    // relay, could mean success.
    return !isSuccess(status) && /^[a-z_]+$/.test(code) ? { ok: false, code } : undefined;
  },
};
