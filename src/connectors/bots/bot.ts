// What all group bots share. Each vendor's file builds its card and parses its replies.

import { storedText } from '../../api/fields.ts';
import { mapValues } from '../../base/collections.ts';
import { oneLine, text } from '../../base/text.ts';
import { httpUrl } from '../../outbound/fields.ts';
import { MASK } from '../../secrets/mask.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import type { ConnectorType } from '../destination.ts';
import { formatFact, type Message, OPEN_LINK } from '../message.ts';
import { judgeByVendorReply, type ReplyHeaders, type VendorReply } from '../vendor-reply.ts';

const settings = {
  webhookUrl: credential(httpUrl, text("The bot's webhook URL", '机器人 Webhook 地址'), { size: 'wide' }),
  secret: credential(storedText(256).optional(), text('Signing secret', '加签密钥')),
  /** A bot in keyword mode refuses any message that lacks the keyword. */
  keyword: setting(storedText(64).nullish(), text('Keyword, if the bot asks for one', '自定义关键词（如已设置）')),
};
type Config = ConfigOf<typeof settings>;
type Credentials = CredentialsOf<typeof settings>;

export interface BotCard {
  title: string;
  lines: string[];
  /** Set by an operator. It must be sent unchanged, so it is never escaped. */
  keyword?: string;
  button?: { label: string; url: string };
}

export interface BotVendor extends Pick<ConnectorType, 'name' | 'label' | 'rateLimit'> {
  /** Its bots can require a signature or a keyword. */
  signs?: boolean;
  /** May add query parameters to `url`. The card's texts are short single lines, not yet escaped for any markup. */
  buildBody(card: BotCard, call: { url: URL; secret: string | undefined; operationKey: string }): object;
  parseReply(body: string, status: number, headers?: ReplyHeaders): VendorReply | undefined;
}

/** These keep a card within the smallest limit of any vendor, which is WeCom's 4,096 bytes. */
const TITLE_LENGTH = 100;
const LINE_LENGTH = 120;

export function botConnector(vendor: BotVendor): ConnectorType<Config, Credentials> {
  return {
    name: vendor.name,
    label: vendor.label,
    kind: 'bot',
    settings: mapValues(settings, (each, name) => ({ ...each, isApiOnly: name !== 'webhookUrl' && !vendor.signs })),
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
