// DingTalk can update only a card whose template was built on its card platform. Without one, this sends a plain card.

import { storedText } from '../../api/fields.ts';
import { oneLine, text } from '../../base/text.ts';
import { buildMarkdownLines, withoutMarkup } from '../bots/markdown.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import { type Message, OPEN_LINK } from '../message.ts';
import type { ChatApp, ChatReply } from './app.ts';
import { buildLines, truncateMessage } from './lines.ts';
import { mayBeOnePerson } from './rules.ts';

const TOKEN_REFUSED = /^InvalidAuthentication|token\.(invalid|notExisted)/;
const APP_WIDE_ERRORS = [
  /^Forbidden/i, // Rate limits, the monthly quota and a missing permission.
  /too\.?fast|^too\.many\./i, // The robot's rate limits.
  /robotCode|^template\.|^send\.forbidden|^bot\.forbidden|^chatbotId\.notAllow/i, // A missing or stopped robot.
  /^ip\.not\.match/,
  /^param\.template/, // A card template that is missing or not published.
];
const NO_SUCH_PERSON = ['staffId.notExisted', 'param.userIdNotExist'];
const SERVER_FAULT = /^system[._ ]?error/i;
const MAX_TEXT_BYTES = 4_000;
/** For each variable of a card template. */
const MAX_VALUE_BYTES = 1_000;

const settings = {
  clientId: setting(storedText(128).min(1), 'Client ID'),
  clientSecret: credential(storedText(256), 'Client Secret'),
  cardTemplateId: setting(
    storedText(128).nullish(),
    text('Card template, for cards that update', '卡片模板 ID（用于更新卡片）'),
  ),
};
type Config = ConfigOf<typeof settings>;
type Credentials = CredentialsOf<typeof settings>;

export const dingtalkApp: ChatApp<Config, Credentials> = {
  name: 'dingtalkApp',
  label: text('DingTalk app', '钉钉应用'),
  endpoint: 'https://api.dingtalk.com/',
  settings,
  rateLimit: { max: 20, windowSec: 1 },
  rules: { isOnePerson: mayBeOnePerson, perPerson: [] },

  tokenRequest: ({ clientId }, { clientSecret }) => ({
    path: '/v1.0/oauth2/accessToken',
    body: { appKey: clientId, appSecret: clientSecret },
  }),
  withToken: (token) => ({ headers: { 'x-acs-dingtalk-access-token': token } }),

  sendRequest(message, to, key, { config: { clientId: robotCode, cardTemplateId } }) {
    if (!cardTemplateId) {
      return {
        path: '/v1.0/robot/oToMessages/batchSend',
        body: { robotCode, userIds: [to], ...buildPlainCard(message) },
      };
    }
    const body = {
      cardTemplateId,
      cardData: cardData(message),
      imRobotOpenSpaceModel: { supportForward: false },
      ...buildDelivery(to, key, robotCode),
    };
    return { path: '/v1.0/card/instances/createAndDeliver', body };
  },
  deliverRequest: (to, key, { clientId }) => ({
    path: '/v1.0/card/instances/deliver',
    body: buildDelivery(to, key, clientId),
  }),
  updateRequest: (message, _receipt, key) => ({
    method: 'PUT',
    path: '/v1.0/card/instances',
    body: { outTrackId: key, cardData: cardData(message) },
  }),

  // A request can succeed while its one recipient fails.
  parseReply(body): ChatReply | undefined {
    const reply = JSON.parse(body);
    const { code, message, accessToken: value, expireIn, result } = reply;
    if (code) {
      return {
        ok: false,
        code,
        message,
        unknown: SERVER_FAULT.test(code),
        tokenRefused: TOKEN_REFUSED.test(code),
        blocksAll: APP_WIDE_ERRORS.some((pattern) => pattern.test(code)),
        noSuchPerson: NO_SUCH_PERSON.includes(code),
        cardIsGone: code === 'param.cardNotExist',
        cardExists: code === 'param.cardAlreadyExist',
      };
    }
    if (value) return { ok: true, token: { value, lifetimeMs: expireIn * 1000 } };
    if (reply.invalidStaffIdList?.length) return { ok: false, code: 'invalidStaffId', noSuchPerson: true };
    if (reply.flowControlledStaffIdList?.length) return { ok: false, code: 'flowControlled' };
    if (reply.processQueryKey) return { ok: true };
    if (typeof reply.success !== 'boolean') return undefined;
    // `result` is the list of deliveries, or has it, or for an update is a boolean.
    const [delivery = reply] = Array.isArray(result) ? result : (result?.deliverResults ?? []);
    const { success, errorMsg } = delivery;
    return success
      ? { ok: true, receipt: 'card' }
      : { ok: false, code: 'notDelivered', message: errorMsg, unknown: SERVER_FAULT.test(errorMsg) };
  },
};

function buildDelivery(to: string, outTrackId: string, robotCode: string): object {
  return {
    outTrackId,
    userIdType: 1,
    openSpaceId: `dtv1.card//IM_ROBOT.${to}`,
    imRobotOpenDeliverModel: { spaceType: 'IM_ROBOT', robotCode },
  };
}

function buildPlainCard(message: Message): { msgKey: string; msgParam: string } {
  const { link, locale } = message;
  const title = oneLine(message.title, 100);
  const lines = buildLines(truncateMessage(MAX_TEXT_BYTES, message)).flatMap((line) => line.split('\n'));
  // DingTalk's clients would turn a bare URL into a link.
  const content = {
    title: withoutMarkup(title),
    text: buildMarkdownLines({ title, lines }).join('\n\n').replaceAll('://', '：//'),
  };
  return link
    ? {
        msgKey: 'sampleActionCard',
        msgParam: JSON.stringify({ ...content, singleTitle: OPEN_LINK[locale], singleURL: link }),
      }
    : { msgKey: 'sampleMarkdown', msgParam: JSON.stringify(content) };
}

function cardData(message: Message): object {
  const { title, card, link = '' } = message;
  const content = buildLines(truncateMessage(MAX_VALUE_BYTES, message)).join('\n');
  return {
    cardParamMap: {
      title: toValue(title),
      content: toValue(content),
      status: toValue(card?.status ?? ''),
      // A link that was cut would lead somewhere else.
      link: Buffer.byteLength(link) <= MAX_VALUE_BYTES ? link : '',
    },
  };
}

/** A template may show a variable as Markdown, so it is escaped. That adds bytes, so it is cut afterwards. */
function toValue(content: string): string {
  const escaped = withoutMarkup(content);
  if (Buffer.byteLength(escaped) <= MAX_VALUE_BYTES) return escaped;
  const { read } = new TextEncoder().encodeInto(escaped, new Uint8Array(MAX_VALUE_BYTES - Buffer.byteLength('…')));
  return `${escaped.slice(0, read)}…`;
}
