// What all group bots share. Each vendor's file builds its card and parses its replies.

import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { oneLine } from '../../base/text.ts';
import { httpUrl } from '../../outbound/fields.ts';
import { MASK } from '../../secrets/mask.ts';
import type { ConnectorType } from '../destination.ts';
import { formatFact, type Message, OPEN_LINK } from '../message.ts';
import { judgeByVendorReply, type ReplyHeaders, type VendorReply } from '../vendor-reply.ts';

const settings = z.object({
  /** A bot in keyword mode refuses any message that lacks the keyword. */
  config: z.strictObject({ keyword: storedText(64).nullish() }),
  credentials: z.strictObject({ webhookUrl: httpUrl, secret: storedText(256).optional() }),
});
type Config = z.output<typeof settings>['config'];
type Credentials = z.output<typeof settings>['credentials'];

export interface BotCard {
  title: string;
  lines: string[];
  /** Set by an operator. It must be sent unchanged, so it is never escaped. */
  keyword?: string;
  button?: { label: string; url: string };
}

export interface BotVendor {
  rateLimit: { max: number; windowSec: number };
  /** May add query parameters to `url`. The card's texts are short single lines, not yet escaped for any markup. */
  buildBody(card: BotCard, call: { url: URL; secret: string | undefined; operationKey: string }): object;
  parseReply(body: string, status: number, headers?: ReplyHeaders): VendorReply | undefined;
}

/** These keep a card within the smallest limit of any vendor, which is WeCom's 4,096 bytes. */
const TITLE_LENGTH = 100;
const LINE_LENGTH = 120;

export function botConnector(vendor: BotVendor): ConnectorType<Config, Credentials> {
  return {
    channel: 'bot',
    settings,
    rateLimit: vendor.rateLimit,
    addresses: (_config, { webhookUrl }) => [{ field: 'credentials.webhookUrl', url: new URL(webhookUrl) }],

    open: ({ config, credentials: { webhookUrl, secret }, timeoutMs }, http) => ({
      async sendMessage(message, { operationKey, mayStart }) {
        const url = new URL(webhookUrl);
        const body = JSON.stringify(
          vendor.buildBody(
            { ...buildCard(message), keyword: config.keyword || undefined },
            { url, secret, operationKey },
          ),
        );
        const outcome = await http.send({
          url,
          method: 'POST',
          headers: { 'Content-Type': 'application/json; charset=utf-8' },
          body,
          timeoutMs,
          mayStart,
          secrets: [url.pathname, url.pathname.split('/').at(-1) ?? '', secret ?? ''],
          judge: judgeByVendorReply(vendor.parseReply),
        });
        // The path of a bot's URL holds its token, so the path is masked too.
        return { ...outcome, requestUrl: `${url.origin}/${MASK}` };
      },
    }),
  };
}

function buildCard({ title, facts, link, locale }: Message): BotCard {
  // Chat clients link a bare URL, and some act on "@all", even in plain text.
  const sanitize = (content: string, length: number): string =>
    oneLine(content, length).replaceAll('://', '：//').replaceAll('@', '＠');
  return {
    title: sanitize(title, TITLE_LENGTH),
    lines: facts.map((fact) => sanitize(formatFact(fact, locale), LINE_LENGTH)),
    button: link ? { label: OPEN_LINK[locale], url: link } : undefined,
  };
}
