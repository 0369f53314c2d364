import { createDecipheriv, hash } from 'node:crypto';
import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { text } from '../../base/text.ts';
import { readResetMs, THROTTLED } from '../bots/feishu.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import { type Message, OPEN_LINK } from '../message.ts';
import type { ChatApp } from './app.ts';
import { buildLines, truncateMessage } from './lines.ts';
import {
  BUTTONS,
  badSignatureError,
  type CallbackRequest,
  COMMENT_LABEL,
  checkSignature,
  checkTimestamp,
  MAX_COMMENT_LENGTH,
  mayBeOnePerson,
  type Press,
  parseChoice,
} from './rules.ts';

const TOKEN_REFUSED = [99991661, 99991663, 99991664, 99991665, 99991668, 99991671];
const APP_WIDE_ERRORS = [
  ...THROTTLED,
  230020, // A rate limit of messages.
  99991403, // The monthly quota.
  99991401, // An address that is not on the app's list.
  99991662, // A disabled app.
  99991672, // A missing scope.
  230006, // No bot.
  230027, // A bot that lacks a permission.
];
const NO_SUCH_PERSON = [230013, 230029, 230034, 230053, 99992351, 99992360, 99992361, 99992363, 99992364];
/** Recalled, and over 14 days old. */
const CARD_IS_GONE = [230011, 230031];
const STILL_BEING_SENT = 230049;
/** Feishu allows a card 30 KB, measured after it has been encoded as JSON twice. */
const MAX_TEXT_BYTES = 6_000;

const settings = {
  appId: setting(storedText(128).min(1), 'App ID'),
  appSecret: credential(storedText(256), 'App Secret'),
  encryptKey: credential(storedText(256).optional(), 'Encrypt Key'),
  verificationToken: credential(storedText(256).optional(), 'Verification Token'),
  idType: setting(
    z.enum(['user_id', 'open_id', 'union_id', 'email']).default('user_id'),
    text('Chat ids are', '聊天账号类型'),
  ),
};
type Config = ConfigOf<typeof settings>;
type Credentials = CredentialsOf<typeof settings>;

export const feishuApp: ChatApp<Config, Credentials> = {
  name: 'feishuApp',
  label: text('Feishu app', '飞书应用'),
  endpoint: 'https://open.feishu.cn/',
  settings,
  // This keeps within both of Feishu's limits: 50 a second and 1,000 a minute.
  rateLimit: { max: 50, windowSec: 3 },
  rules: {
    deduplicatesForMs: 60 * 60 * 1000,
    isOnePerson: mayBeOnePerson,
    perPerson: [{ max: 5, windowMs: 1_200 }],
    buttonsLastMs: 14 * 24 * 60 * 60 * 1000,
    readCallback,
  },

  missingForButtons: ({ idType }, { encryptKey, verificationToken }) => [
    ...(encryptKey ? [] : ['credentials.encryptKey']),
    ...(verificationToken ? [] : ['credentials.verificationToken']),
    ...(idType === 'email' ? ['config.idType user_id, open_id or union_id'] : []),
  ],

  tokenRequest: ({ appId }, { appSecret }) => ({
    path: '/open-apis/auth/v3/tenant_access_token/internal',
    body: { app_id: appId, app_secret: appSecret },
  }),
  withToken: (token) => ({ headers: { Authorization: `Bearer ${token}` } }),

  sendRequest: (message, to, key, { config }) => ({
    path: '/open-apis/im/v1/messages',
    query: { receive_id_type: config.idType },
    body: { receive_id: to, msg_type: 'interactive', content: buildCard(message, key), uuid: key },
  }),
  updateRequest: (message, messageId, key) => ({
    method: 'PATCH',
    path: `/open-apis/im/v1/messages/${encodeURIComponent(messageId)}`,
    body: { content: buildCard(message, key) },
  }),

  parseReply(body, headers) {
    const { code, msg: message, data, tenant_access_token: value, expire } = JSON.parse(body);
    if (typeof code !== 'number') return undefined;
    return {
      ok: code === 0,
      code,
      message,
      receipt: data?.message_id,
      token: value && { value, lifetimeMs: expire * 1000 },
      tokenRefused: TOKEN_REFUSED.includes(code),
      blocksAll: APP_WIDE_ERRORS.includes(code),
      retryAfterMs: readResetMs(headers),
      noSuchPerson: NO_SUCH_PERSON.includes(code),
      cardIsGone: CARD_IS_GONE.includes(code),
      unknown: code === STILL_BEING_SENT,
    };
  },
};

const plainText = (content: string): object => ({ tag: 'plain_text', content });

function buildCard(original: Message, key: string): string {
  const message = truncateMessage(MAX_TEXT_BYTES, original);
  const { title, link, card, locale } = message;
  const elements: object[] = buildLines(message).map((line) => ({ tag: 'div', text: plainText(line) }));
  if (card?.status) elements.push({ tag: 'hr' }, { tag: 'div', text: plainText(card.status) });
  if (card?.hasButtons) {
    const columns = (['approve', 'reject'] as const).map((choice) => {
      const button = {
        tag: 'button',
        name: choice,
        type: choice === 'approve' ? 'primary' : 'danger',
        text: plainText(BUTTONS[choice][locale]),
        form_action_type: 'submit',
        behaviors: [{ type: 'callback', value: { key, choice } }],
      };
      return { tag: 'column', width: 'auto', elements: [button] };
    });
    const comment = {
      tag: 'input',
      name: 'comment',
      max_length: MAX_COMMENT_LENGTH,
      placeholder: plainText(COMMENT_LABEL[locale]),
    };
    elements.push({ tag: 'form', name: 'decision', elements: [comment, { tag: 'column_set', columns }] });
  }
  if (link)
    elements.push({
      tag: 'button',
      text: plainText(OPEN_LINK[locale]),
      behaviors: [{ type: 'open_url', default_url: link }],
    });
  return JSON.stringify({
    schema: '2.0',
    // Only a card with `update_multi` can be updated.
    config: { update_multi: true, enable_forward: false },
    header: { title: plainText(title), template: card?.isFinal ? 'grey' : 'blue' },
    body: { elements },
  });
}

async function readCallback(
  { headers, body }: CallbackRequest,
  { config, credentials: { encryptKey, verificationToken } }: Connector<Config, Credentials>,
): Promise<Press | Response> {
  if (!encryptKey || !verificationToken) throw badSignatureError();
  const { type, token, challenge, header, event } = decrypt(body, encryptKey);
  // This is the only callback that Feishu does not sign.
  if (type === 'url_verification') {
    checkSignature(token, verificationToken);
    return Response.json({ challenge });
  }

  const [timestamp, nonce] = ['timestamp', 'nonce'].map((name) => headers.get(`x-lark-request-${name}`) ?? '');
  checkSignature(headers.get('x-lark-signature'), hash('sha256', `${timestamp}${nonce}${encryptKey}${body}`));
  checkSignature(header?.token, verificationToken);
  // The timestamp header is not always a number. The body's time is in microseconds or milliseconds, so both are cut to
  // ten digits, which is seconds.
  checkTimestamp(Number(String(/^\d+$/.test(timestamp ?? '') ? timestamp : header.create_time).slice(0, 10)) * 1000);

  const choice = parseChoice(event?.action?.value?.choice);
  if (header.event_type !== 'card.action.trigger' || header.app_id !== config.appId || !choice)
    return Response.json({});
  return {
    id: String(header.event_id),
    key: String(event.action.value.key),
    chatId: String(event.operator?.[config.idType] ?? ''),
    choice,
    comment: event.action.form_value?.comment,
    receipt: event.context?.open_message_id,
    answer: (content) => Response.json({ toast: { type: 'info', content } }),
  };
}

/** Every failure gives the same error, because the sender has not been authenticated yet. */
function decrypt(body: string, encryptKey: string): ReturnType<typeof JSON.parse> {
  try {
    const bytes = Buffer.from(JSON.parse(body).encrypt, 'base64');
    const decipher = createDecipheriv('aes-256-cbc', hash('sha256', encryptKey, 'buffer'), bytes.subarray(0, 16));
    return { ...JSON.parse(Buffer.concat([decipher.update(bytes.subarray(16)), decipher.final()]).toString()) };
  } catch {
    throw badSignatureError();
  }
}
