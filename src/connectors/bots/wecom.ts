import type { BotVendor } from './bot.ts';
import { markdownOf, readErrcode } from './markdown.ts';

const THROTTLED = [45009, 45033];

export const wecom: BotVendor = {
  rateLimit: { max: 20, windowSec: 60 },

  // Markdown, because a template card cuts its title at 26 characters and cannot go without a link.
  body(card) {
    const { button } = card;
    const link = button ? [`[${button.label}](${button.url.replaceAll('(', '%28').replaceAll(')', '%29')})`] : [];
    return { msgtype: 'markdown', markdown: { content: [...markdownOf(card), ...link].join('\n') } };
  },

  read: (body) => readErrcode(body, THROTTLED),
};
