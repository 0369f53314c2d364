// DingTalk can update only a card whose template was built on its card platform. Without one, this sends a plain card.
import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { oneLine } from '../../base/text.ts';
import { buildMarkdownLines, withoutMarkup } from '../bots/markdown.ts';
import { type Message, OPEN_LINK } from '../message.ts';
import type { ChatApp, ChatReply } from './app.ts';
import { buildLines, truncateMessage } from './lines.ts';
import { mayBeOnePerson } from './rules.ts';

const TOKEN_REFUSED = /^InvalidAuthentication|token\.(invalid|notExisted)/;
/** Rate limits, the monthly quota, a missing permission, and a robot that does not exist. */
const APP_WIDE_ERRORS = /^Forbidden|too\.?fast|robotCode/i;
const MAX_TEXT_BYTES = 4_000;

const config = z.object({ clientId: storedText(128).min(1), cardTemplateId: storedText(128).nullish() });
const credentials = z.strictObject({ clientSecret: storedText(256) });

export const dingtalkApp: ChatApp<z.output<typeof config>, z.output<typeof credentials>> = {
  endpoint: 'https://api.dingtalk.com/',
  config,
  credentials,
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
      outTrackId: key,
      cardData: cardData(message),
      userIdType: 1,
      openSpaceId: `dtv1.card//IM_ROBOT.${to}`,
      imRobotOpenSpaceModel: { supportForward: false },
      imRobotOpenDeliverModel: { spaceType: 'IM_ROBOT', robotCode },
    };
    return { path: '/v1.0/card/instances/createAndDeliver', body };
  },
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
      const unknown = /^system\.?error/i.test(code);
      return {
        ok: false,
        code,
        message,
        unknown,
        tokenRefused: TOKEN_REFUSED.test(code),
        blocksAll: APP_WIDE_ERRORS.test(code),
      };
    }
    if (value) return { ok: true, token: { value, lifetimeMs: expireIn * 1000 } };
    if (reply.invalidStaffIdList?.length) return { ok: false, code: 'invalidStaffId', noSuchPerson: true };
    if (reply.flowControlledStaffIdList?.length) return { ok: false, code: 'flowControlled' };
    if (reply.processQueryKey) return { ok: true };
    if (typeof reply.success !== 'boolean') return undefined;
    const [delivery = reply] = result?.deliverResults ?? [];
    return delivery.success
      ? { ok: true, receipt: result?.outTrackId && 'card' }
      : { ok: false, code: 'notDelivered', message: delivery.errorMsg };
  },
};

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

/** The values are escaped because a card template may show a variable as Markdown. */
function cardData(message: Message): object {
  const { title, card, link = '' } = message;
  const content = buildLines(truncateMessage(MAX_TEXT_BYTES, message)).join('\n');
  const [safeTitle, safeContent, status] = [title, content, card?.status ?? ''].map(withoutMarkup);
  return { cardParamMap: { title: safeTitle, content: safeContent, status, link } };
}
