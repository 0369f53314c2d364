// What DingTalk and WeCom share: their Markdown, and the form of their replies.
import type { VendorReply } from '../vendor-reply.ts';
import type { BotCard } from './bot.ts';

const FULL_WIDTH_OFFSET = 0xfee0;
const SERVER_FAULT = -1;

/** DingTalk and WeCom document no way to escape markup, so its characters are replaced by full-width ones. */
export function withoutMarkup(content: string): string {
  return content.replace(/[<>[\]()*_#`~&\\|!]/g, (mark) => String.fromCharCode(mark.charCodeAt(0) + FULL_WIDTH_OFFSET));
}

export function buildMarkdownLines({ title, lines, keyword }: BotCard): string[] {
  return [`### ${withoutMarkup(title)}`, ...lines.map(withoutMarkup), ...(keyword ? [keyword] : [])];
}

/** Parses `{errcode, errmsg}`. */
export function parseErrcodeReply(body: string, blockingCodes: number[]): VendorReply | undefined {
  const { errcode, errmsg: message } = JSON.parse(body);
  if (errcode === undefined || errcode === null) return undefined;
  return {
    ok: String(errcode) === '0',
    code: errcode,
    message,
    blocksAll: blockingCodes.includes(Number(errcode)),
    unknown: Number(errcode) === SERVER_FAULT,
  };
}
