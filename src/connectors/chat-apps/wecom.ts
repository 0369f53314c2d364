import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import { parseErrcodeReply } from '../bots/markdown.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import type { ChatApp } from './app.ts';
import {
  badSignatureError,
  type CallbackRequest,
  checkSignature,
  checkTimestamp,
  mayBeOnePerson,
  type Press,
  parseChoice,
} from './rules.ts';
import { buildInteractiveCard, buildMessageBody, findRejectReason } from './wecom-card.ts';

const TOKEN_REFUSED = [40001, 40014, 42001];
/** Two rate limits, an untrusted IP address, a wrong or disabled app, and an app with no callback URL. */
const APP_WIDE_ERRORS = [45009, 45033, 60020, 40056, 50003, 48002, 301002, 43012];
const NO_SUCH_PERSON = 81013;
/** The card's `response_code` has expired, or has been used. */
const CARD_IS_GONE = [60140, 42022];
/** Each message has its own task id, so this code means that an earlier attempt used it. */
const TASK_ID_USED = 42014;
const DUPLICATE_CHECK_SEC = 4 * 60 * 60;

const aesKey = storedText(64).refine(
  (key) => /^[\w+/]{43}$/.test(key),
  issueMessage('must be the 43 characters that WeCom shows', '须为企业微信给出的 43 位字符'),
);
const settings = {
  corpId: setting(storedText(64).min(1), text('Corp ID', '企业 ID')),
  agentId: setting(z.coerce.number().int().positive(), 'AgentId'),
  secret: credential(storedText(256), 'Secret'),
  token: credential(storedText(64).optional(), 'Token'),
  encodingAesKey: credential(aesKey.optional(), 'EncodingAESKey'),
};
type Config = ConfigOf<typeof settings>;
type Credentials = CredentialsOf<typeof settings>;

export const wecomApp: ChatApp<Config, Credentials> = {
  name: 'wecomApp',
  label: text('WeCom app', '企业微信应用'),
  endpoint: 'https://qyapi.weixin.qq.com/',
  settings,
  rateLimit: { max: 50, windowSec: 1 },
  rules: {
    deduplicatesForMs: DUPLICATE_CHECK_SEC * 1000,
    isOnePerson: mayBeOnePerson,
    idsIgnoreCase: true,
    // WeCom silently drops messages over the limit, so each window has a margin for requests that arrive late.
    perPerson: [
      { max: 30, windowMs: 70_000 },
      { max: 1_000, windowMs: 3_660_000 },
    ],
    updatesOnce: true,
    readCallback,
  },

  missingForButtons: (_config, { token, encodingAesKey }) => [
    ...(token ? [] : ['credentials.token']),
    ...(encodingAesKey ? [] : ['credentials.encodingAesKey']),
  ],

  tokenRequest: ({ corpId }, { secret }) => ({
    method: 'GET',
    path: '/cgi-bin/gettoken',
    query: { corpid: corpId, corpsecret: secret },
  }),
  withToken: (token) => ({ query: { access_token: token } }),

  sendRequest: (message, touser, key, { config, credentials }) => ({
    path: '/cgi-bin/message/send',
    body: {
      touser,
      agentid: config.agentId,
      // WeCom accepts interactive cards only from an app that has a callback URL, and such an app has a `token`.
      ...buildMessageBody(message, key, Boolean(credentials.token)),
      enable_duplicate_check: 1,
      duplicate_check_interval: DUPLICATE_CHECK_SEC,
    },
  }),
  updateRequest: (message, code, key, { config }) => ({
    path: '/cgi-bin/message/update_template_card',
    body: {
      userids: [message.to],
      agentid: config.agentId,
      response_code: code,
      template_card: buildInteractiveCard(message, key),
    },
  }),

  parseReply(body) {
    const reply = parseErrcodeReply(body, APP_WIDE_ERRORS);
    if (!reply) return undefined;
    const {
      response_code: receipt,
      access_token: value,
      expires_in: seconds,
      invaliduser,
      unlicenseduser,
    } = JSON.parse(body);
    const code = Number(reply.code);
    // A request can succeed while its one recipient fails.
    if (code === NO_SUCH_PERSON || (reply.ok && (invaliduser?.length || unlicenseduser?.length))) {
      return { ok: false, code: NO_SUCH_PERSON, message: 'the app cannot write to this user', noSuchPerson: true };
    }
    return {
      ...reply,
      receipt,
      token: value && { value, lifetimeMs: seconds * 1000 },
      tokenRefused: TOKEN_REFUSED.includes(code),
      cardIsGone: CARD_IS_GONE.includes(code),
      unknown: reply.unknown || code === TASK_ID_USED,
    };
  },
};

async function readCallback(
  { query, body }: CallbackRequest,
  { config, credentials: { token, encodingAesKey } }: Connector<Config, Credentials>,
): Promise<Press | Response> {
  if (!token || !encodingAesKey) throw badSignatureError();
  const [{ decrypt, getSignature }, { XMLParser }] = await Promise.all([
    import('@wecom/crypto'),
    import('fast-xml-parser'),
  ]);
  // No XML is parsed until its signature has passed.
  const echo = query.get('echostr')?.replaceAll(' ', '+');
  const encrypted = echo ?? /<Encrypt>\s*(?:<!\[CDATA\[)?([\w+/=]+)/.exec(body)?.[1] ?? '';
  const timestamp = query.get('timestamp') ?? '';
  checkSignature(query.get('msg_signature'), getSignature(token, timestamp, query.get('nonce') ?? '', encrypted));
  checkTimestamp(Number(timestamp) * 1000);
  let opened: { message: string; id: string };
  try {
    opened = decrypt(encodingAesKey, encrypted);
  } catch {
    throw badSignatureError();
  }
  if (opened.id !== config.corpId) throw badSignatureError();
  if (echo) return new Response(opened.message);

  const event = new XMLParser({ parseTagValue: false }).parse(opened.message).xml ?? {};
  const choice = parseChoice(event.EventKey);
  if (event.Event !== 'template_card_event' || Number(event.AgentID) !== config.agentId || !choice)
    return new Response();
  const option = event.SelectedItems?.SelectedItem?.OptionIds?.OptionId;
  return {
    // WeCom's events have no id. They are told apart by their sender and time.
    id: `${event.CreateTime} ${choice} ${option}`,
    key: String(event.TaskId),
    chatId: String(event.FromUserName),
    choice,
    comment: choice === 'reject' ? findRejectReason(option) : undefined,
    receipt: event.ResponseCode,
    answer: () => new Response(),
  };
}
