import { text } from '../../base/text.ts';
import type { BotVendor } from './bot.ts';
import { buildMarkdownLines, parseErrcodeReply } from './markdown.ts';

const THROTTLED = [45009, 45033];

export const wecom: BotVendor = {
  name: 'wecom',
  label: text('WeCom', '企业微信'),
  rateLimit: { max: 20, windowSec: 60 },

  // This uses Markdown, because a template card cuts its title at 26 characters and requires a link.
  buildBody(card) {
    const { button } = card;
    const link = button ? [`[${button.label}](${button.url.replaceAll('(', '%28').replaceAll(')', '%29')})`] : [];
    return { msgtype: 'markdown', markdown: { content: [...buildMarkdownLines(card), ...link].join('\n') } };
  },

  parseReply: (body) => parseErrcodeReply(body, THROTTLED),
};
