import { createHmac } from 'node:crypto';
import { storedText } from '../../api/fields.ts';
import { text } from '../../base/text.ts';
import { headerValue } from '../../outbound/fields.ts';
import { buildSlackBlocks, slackPlainText } from '../bots/slack.ts';
import type { Connector } from '../connector.ts';
import type { CredentialsOf } from '../description.ts';
import { credential } from '../description.ts';
import { type Message, OPEN_LINK } from '../message.ts';
import type { ChatApp } from './app.ts';
import { buildLines } from './lines.ts';
import {
  BUTTONS,
  badSignatureError,
  type CallbackRequest,
  COMMENT_LABEL,
  checkSignature,
  checkTimestamp,
  MAX_COMMENT_LENGTH,
  type Press,
  parseChoice,
} from './rules.ts';

const TOKEN_REFUSED = ['not_authed', 'invalid_auth', 'token_expired', 'token_revoked', 'account_inactive'];
const APP_WIDE_ERRORS = [
  'ratelimited',
  'rate_limited',
  'missing_scope',
  'messages_tab_disabled',
  'message_limit_exceeded',
];
const NO_SUCH_PERSON = ['channel_not_found', 'user_not_found', 'user_disabled', 'cannot_dm_bot'];
const CARD_IS_GONE = ['message_not_found', 'cant_update_message', 'edit_window_closed'];
const MAY_HAVE_BEEN_SENT = ['fatal_error', 'internal_error', 'service_unavailable', 'request_timeout'];

const settings = {
  botToken: credential(headerValue, 'Bot User OAuth Token'),
  signingSecret: credential(storedText(256).optional(), 'Signing Secret'),
};
type Credentials = CredentialsOf<typeof settings>;

const bearer = (token: string): { headers: Record<string, string> } => ({
  headers: { Authorization: `Bearer ${token}` },
});

export const slackApp: ChatApp<object, Credentials> = {
  name: 'slackApp',
  label: text('Slack app', 'Slack 应用'),
  endpoint: 'https://slack.com/',
  settings,
  rateLimit: { max: 5, windowSec: 1 },
  // Slack would take any other value of `channel` for a channel's id or name.
  rules: { isOnePerson: (id) => /^[UW][A-Z\d]+$/.test(id), perPerson: [{ max: 1, windowMs: 1_000 }], readCallback },

  missingForButtons: (_config, { signingSecret }) => (signingSecret ? [] : ['credentials.signingSecret']),

  tokenRequest: (_config, { botToken }) => ({ path: '/api/auth.test', ...bearer(botToken) }),
  fixedToken: ({ botToken }) => botToken,
  withToken: bearer,

  sendRequest: (message, channel, key) => ({
    path: '/api/chat.postMessage',
    body: { channel, ...buildCard(message, key), mrkdwn: false, unfurl_links: false },
  }),
  updateRequest(message, receipt, key) {
    const [channel, ts] = receipt.split(' ');
    return { path: '/api/chat.update', body: { channel, ts, ...buildCard(message, key), parse: 'none' } };
  },

  parseReply(body) {
    const { ok, error: code, channel, ts } = JSON.parse(body);
    if (typeof ok !== 'boolean') return undefined;
    return {
      ok,
      code,
      // An update needs the conversation's id, not the person's.
      receipt: ts && `${channel} ${ts}`,
      tokenRefused: TOKEN_REFUSED.includes(code),
      blocksAll: APP_WIDE_ERRORS.includes(code),
      noSuchPerson: NO_SUCH_PERSON.includes(code),
      cardIsGone: CARD_IS_GONE.includes(code),
      unknown: MAY_HAVE_BEEN_SENT.includes(code),
    };
  },
};

function buildCard(message: Message, key: string): object {
  const { title, link, card, locale } = message;
  const lines = [...buildLines(message), ...(card?.status ? [card.status] : [])];
  const { text, blocks } = buildSlackBlocks({
    title,
    lines,
    button: link ? { label: OPEN_LINK[locale], url: link } : undefined,
  });
  if (card?.hasButtons) {
    const element = { type: 'plain_text_input', action_id: 'comment', max_length: MAX_COMMENT_LENGTH };
    const elements = (['approve', 'reject'] as const).map((choice) => ({
      type: 'button',
      action_id: choice,
      value: key,
      style: choice === 'approve' ? 'primary' : 'danger',
      text: slackPlainText(BUTTONS[choice][locale]),
    }));
    blocks.push(
      { type: 'input', block_id: 'comment', optional: true, label: slackPlainText(COMMENT_LABEL[locale]), element },
      { type: 'actions', elements },
    );
  }
  return { text, blocks };
}

async function readCallback(
  { headers, body }: CallbackRequest,
  { credentials: { signingSecret } }: Connector<object, Credentials>,
): Promise<Press | Response> {
  const form = new URLSearchParams(body);
  // Slack does not sign its check of our TLS certificate.
  if (form.has('ssl_check')) return new Response();
  if (!signingSecret) throw badSignatureError();
  const timestamp = headers.get('x-slack-request-timestamp');
  const signature = createHmac('sha256', signingSecret).update(`v0:${timestamp}:${body}`).digest('hex');
  checkSignature(headers.get('x-slack-signature'), `v0=${signature}`);
  checkTimestamp(Number(timestamp) * 1000);

  const { type, user, actions, container, state } = JSON.parse(form.get('payload') ?? '{}');
  const choice = parseChoice(actions?.[0]?.action_id);
  if (type !== 'block_actions' || !choice) return new Response();
  return {
    id: String(actions[0].action_ts),
    key: String(actions[0].value),
    chatId: String(user?.id ?? ''),
    choice,
    comment: state?.values?.comment?.comment?.value,
    receipt: container?.message_ts && `${container.channel_id} ${container.message_ts}`,
    answer: () => new Response(),
  };
}
