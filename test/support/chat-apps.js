// Loopback stand-ins for the four chat apps. Each checks tokens and limits as its vendor documents them, without the
// product's code, keeps the cards that it takes, and can press their buttons.
import { createCipheriv, createHash, createHmac, randomBytes } from 'node:crypto';
import { encrypt, getSignature } from '@wecom/crypto';
import { receiver } from './bus.js';
import { VENDOR_SECRET } from './vendors.js';

export const KEYS = {
  encryptKey: 'encrypt-key-0123',
  token: 'callback-token',
  aesKey: 'a'.repeat(42).concat('Q'),
  signing: 'signing-secret',
};

const sha256 = (content) => createHash('sha256').update(content).digest();
const addressOf = ({ url }) => {
  const { pathname: path, searchParams } = new URL(url, 'http://vendor');
  return { path, query: Object.fromEntries(searchParams) };
};
const objectsIn = (value) =>
  value && typeof value === 'object' ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
const seconds = (ageSec) => String(Math.floor(Date.now() / 1000) - ageSec);

export function feishuCallback(payload, { key = KEYS.encryptKey, timestamp = seconds(0) } = {}) {
  const iv = randomBytes(16);
  const cipher = createCipheriv('aes-256-cbc', sha256(KEYS.encryptKey), iv);
  const body = JSON.stringify({
    encrypt: Buffer.concat([iv, cipher.update(JSON.stringify(payload)), cipher.final()]).toString('base64'),
  });
  const headers = {
    'x-lark-request-timestamp': timestamp,
    'x-lark-request-nonce': '7',
    'x-lark-signature': sha256(`${timestamp}7${key}${body}`).toString('hex'),
  };
  return { headers, body };
}

export function wecomQuery(encrypted, { key = KEYS.token, timestamp = seconds(0) } = {}) {
  return { msg_signature: getSignature(key, timestamp, '7', encrypted), timestamp, nonce: '7' };
}

export const CHAT_APPS = {
  feishuApp: {
    config: { appId: 'cli_app' },
    credentials: { appSecret: VENDOR_SECRET, encryptKey: KEYS.encryptKey, verificationToken: KEYS.token },
    perPerson: [5, 1_000],
    refusal: { status: 400, body: { code: 230020, msg: 'rate limit' } },
    answer(request, app) {
      const { path, query } = addressOf(request);
      const fail = (code) => ({ status: 400, body: { code, msg: 'no' } });
      if (path === '/open-apis/auth/v3/tenant_access_token/internal') {
        if (request.json.app_id !== 'cli_app' || request.json.app_secret !== VENDOR_SECRET)
          return { body: { code: 10014, msg: 'app secret invalid' } };
        return { body: { code: 0, tenant_access_token: app.newToken(), expire: 7200 } };
      }
      if (!app.tokens.has(request.headers.authorization?.slice(7))) return fail(99991663);
      if (request.raw.length > 30 * 1024) return fail(230025);
      const { receive_id: to, content, uuid } = request.json;
      if (request.method === 'PATCH') {
        const card = app.cards[path.split('om_')[1]];
        if (!card?.content.config.update_multi || !JSON.parse(content).config.update_multi) return fail(230099);
        if (card.isOld) return fail(230031);
        card.update(JSON.parse(content));
        return { body: { code: 0 } };
      }
      if (path !== '/open-apis/im/v1/messages' || query.receive_id_type !== 'user_id' || uuid.length > 50)
        return fail(99992402);
      if (to === 'UNOBODY') return fail(230013);
      const card = app.cards.find((each) => each.key === uuid) ?? app.take(to, JSON.parse(content), uuid);
      return card ? { body: { code: 0, data: { message_id: `om_${card.id}`, body: { content } } } } : fail(230020);
    },
    buttonOf: (content, choice) => objectsIn(content).find((part) => part.name === choice)?.behaviors[0].value,
    callback: (card, value, { id, as, comment, ...signing }) =>
      feishuCallback(
        {
          schema: '2.0',
          header: {
            event_id: `event-${id}`,
            token: KEYS.token,
            create_time: `${Date.now()}000`,
            event_type: 'card.action.trigger',
            app_id: 'cli_app',
          },
          event: {
            operator: { user_id: as, open_id: 'ou_1' },
            action: { value, tag: 'button', form_value: { comment } },
            context: { open_message_id: `om_${card.id}` },
          },
        },
        signing,
      ),
  },

  wecomApp: {
    config: { corpId: 'ww_corp', agentId: 1000002 },
    credentials: { secret: VENDOR_SECRET, token: KEYS.token, encodingAesKey: KEYS.aesKey },
    perPerson: [30, 60_000],
    refusal: { body: { errcode: 45009, errmsg: 'api freq out of limit' } },
    answer(request, app) {
      const { path, query } = addressOf(request);
      const reply = (errcode, more) => ({ body: { errcode, errmsg: errcode ? 'no' : 'ok', ...more } });
      if (path === '/cgi-bin/gettoken') {
        return query.corpid === 'ww_corp' && query.corpsecret === VENDOR_SECRET
          ? reply(0, { access_token: app.newToken(), expires_in: 7200 })
          : reply(40001);
      }
      if (!app.tokens.has(query.access_token)) return reply(42001);
      const {
        touser,
        agentid,
        template_card: content,
        text,
        response_code: code,
        enable_duplicate_check: checks,
      } = request.json;
      if (agentid !== 1000002) return reply(40056);
      if (content?.horizontal_content_list.length > 6 || Buffer.byteLength(text?.content ?? '') > 2048)
        return reply(40058);
      if (content && (content.card_type === 'text_notice' ? !content.card_action : !content.button_list?.length))
        return reply(41016);
      if (path === '/cgi-bin/message/update_template_card') {
        const card = app.codes.get(code);
        if (!app.codes.delete(code)) return reply(42022);
        if (card.isOld && code === `sent-${card.id}`) return reply(60140);
        card.update(content);
        return reply(0);
      }
      if (touser === 'UNOBODY') return reply(81013);
      if (checks && app.cards.some((card) => card.key === request.body)) return reply(0);
      if (content && app.cards.some((card) => card.content.task_id === content.task_id)) return reply(42014);
      // The excess is dropped without a word.
      const card = app.take(touser, content ?? text, request.body);
      if (content?.card_type !== 'button_interaction' || !card) return reply(0);
      app.codes.set(`sent-${card.id}`, card);
      return reply(0, { response_code: `sent-${card.id}` });
    },
    buttonOf: (content, choice) => content.button_list?.find(({ key }) => key === choice),
    callback(card, button, { id, as, comment, ...signing }, app) {
      app.codes.set(`pressed-${id}`, card);
      const { option_list: options } = card.first.button_selection;
      const option = options.find(({ text }) => text === comment) ?? options[0];
      const fields = {
        ToUserName: 'ww_corp',
        FromUserName: as.toLowerCase(),
        CreateTime: 1_700_000_000 + id,
        MsgType: 'event',
        Event: 'template_card_event',
        EventKey: button.key,
        TaskId: card.first.task_id,
        ResponseCode: `pressed-${id}`,
        AgentID: 1000002,
      };
      const selected = `<SelectedItems><SelectedItem><QuestionKey>reason</QuestionKey><OptionIds><OptionId><![CDATA[${option.id}]]></OptionId></OptionIds></SelectedItem></SelectedItems>`;
      const xml = Object.entries(fields).map(([name, value]) => `<${name}><![CDATA[${value}]]></${name}>`);
      const encrypted = encrypt(KEYS.aesKey, `<xml>${xml.join('')}${selected}</xml>`, 'ww_corp');
      return {
        query: wecomQuery(encrypted, signing),
        body: `<xml><ToUserName>ww_corp</ToUserName><Encrypt><![CDATA[${encrypted}]]></Encrypt></xml>`,
      };
    },
  },

  slackApp: {
    config: {},
    credentials: { botToken: VENDOR_SECRET, signingSecret: KEYS.signing },
    // It allows short bursts over one a second.
    perPerson: [2, 1_000],
    refusal: { status: 429, headers: { 'Retry-After': '1' }, body: { ok: false, error: 'ratelimited' } },
    answer(request, app) {
      const fail = (error) => ({ body: { ok: false, error } });
      if (request.headers.authorization !== `Bearer ${VENDOR_SECRET}`) return fail('invalid_auth');
      if (request.url === '/api/auth.test') return { body: { ok: true } };
      const { channel, ts, blocks } = request.json;
      if (blocks.length > 50 || blocks.some(({ type, text }) => text?.text.length > (type === 'header' ? 150 : 3000)))
        return fail('invalid_blocks');
      if (request.url === '/api/chat.update') {
        const card = app.cards[Number(ts)];
        if (channel !== `D${card?.to}`) return fail('message_not_found');
        if (card.isOld) return fail('edit_window_closed');
        card.update(blocks);
        return { body: { ok: true, channel, ts } };
      }
      if (channel === 'UNOBODY') return fail('channel_not_found');
      const card = app.take(channel, blocks);
      return card
        ? { body: { ok: true, channel: `D${channel}`, ts: `${card.id}.000`, message: { blocks } } }
        : this.refusal;
    },
    buttonOf: (content, choice) => objectsIn(content).find((part) => part.action_id === choice),
    callback(card, button, { id, as, comment = null, key = KEYS.signing, timestamp = seconds(0) }) {
      const payload = {
        type: 'block_actions',
        user: { id: as },
        container: { type: 'message', message_ts: `${card.id}.000`, channel_id: `D${card.to}` },
        state: { values: { comment: { comment: { type: 'plain_text_input', value: comment } } } },
        actions: [{ ...button, action_ts: `${id}.5` }],
      };
      const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
      const signature = createHmac('sha256', key).update(`v0:${timestamp}:${body}`).digest('hex');
      return {
        headers: {
          'content-type': 'application/x-www-form-urlencoded',
          'x-slack-request-timestamp': timestamp,
          'x-slack-signature': `v0=${signature}`,
        },
        body,
      };
    },
  },

  dingtalkApp: {
    config: { clientId: 'ding_app', cardTemplateId: 'template.schema' },
    credentials: { clientSecret: VENDOR_SECRET },
    perPerson: [Number.POSITIVE_INFINITY, 0],
    refusal: { status: 403, body: { code: 'Forbidden.AccessDenied.QpsLimitForAppkeyAndApi', message: 'too fast' } },
    answer({ url, method, headers, json }, app) {
      const fail = (code) => ({ status: 400, body: { code, message: 'no' } });
      if (url === '/v1.0/oauth2/accessToken') {
        return json.appKey === 'ding_app' && json.appSecret === VENDOR_SECRET
          ? { body: { accessToken: app.newToken(), expireIn: 7200 } }
          : fail('invalidClientIdOrSecret');
      }
      if (!app.tokens.has(headers['x-acs-dingtalk-access-token'])) return fail('InvalidAuthentication');
      if (url === '/v1.0/robot/oToMessages/batchSend') {
        const invalidStaffIdList = json.userIds.filter((id) => id === 'UNOBODY');
        if (invalidStaffIdList.length === 0) app.take(json.userIds[0], JSON.parse(json.msgParam));
        return { body: { processQueryKey: 'key', invalidStaffIdList, flowControlledStaffIdList: [] } };
      }
      const { outTrackId, cardData, openSpaceId } = json;
      const isValue = (value) => typeof value === 'string' && Buffer.byteLength(value) <= 1024;
      if (cardData && !Object.values(cardData.cardParamMap).every(isValue)) return fail('param.invalid');
      if (method === 'PUT') {
        const card = app.cards.find(({ key }) => key === outTrackId);
        if (!card || card.isOld) return fail('param.cardNotExist');
        card.update(cardData.cardParamMap);
        return { body: { success: true, result: true } };
      }
      const to = openSpaceId.replace('dtv1.card//IM_ROBOT.', '');
      if (to === 'UNOBODY') return fail('param.userIdNotExist');
      const isCreating = url === '/v1.0/card/instances/createAndDeliver';
      if (isCreating === app.created.has(outTrackId))
        return fail(isCreating ? 'param.cardAlreadyExist' : 'param.cardNotExist');
      if (isCreating) app.created.set(outTrackId, cardData.cardParamMap);
      const errorMsg = app.deliveryErrors.shift();
      if (!errorMsg) app.take(to, app.created.get(outTrackId), outTrackId);
      const deliverResults = [{ success: !errorMsg, spaceType: 'IM_ROBOT', errorMsg }];
      return { body: { success: true, result: isCreating ? { outTrackId, deliverResults } : deliverResults } };
    },
  },
};

let nextPress = 1;

export async function startChatApp(type, config = {}) {
  const vendor = CHAT_APPS[type];
  const app = await receiver((request) => vendor.answer(request, app));
  return Object.assign(app, {
    connector: {
      name: type,
      code: type,
      type,
      config: { ...vendor.config, endpoint: app.url, ...config },
      credentials: vendor.credentials,
    },
    cards: [],
    tokens: new Set(),
    codes: new Map(),
    /** DingTalk's cards, delivered or not, and why its next deliveries fail. */
    created: new Map(),
    deliveryErrors: [],
    /** Messages that came too fast for one person. */
    excess: 0,

    newToken() {
      const token = `token-${crypto.randomUUID()}`;
      app.tokens.add(token);
      return token;
    },

    take(to, content, key) {
      const [max, windowMs] = vendor.perPerson;
      if (app.cards.filter((card) => card.to === to && card.at > Date.now() - windowMs).length >= max) {
        app.excess += 1;
        return undefined;
      }
      const card = {
        id: app.cards.length,
        to,
        key,
        at: Date.now(),
        first: content,
        content,
        update: (next) => Object.assign(card, { content: next }),
        text: () => JSON.stringify(card.content),
        hasButtons: () => Boolean(vendor.buttonOf?.(card.content, 'approve')),
      };
      app.cards.push(card);
      return card;
    },

    /** The callback for a press on the card as it first was, which another device may still show. */
    callback: (card, choice, { ageSec = 0, ...options } = {}) =>
      vendor.callback(
        card,
        vendor.buttonOf(card.first, choice),
        { id: nextPress++, as: card.to, timestamp: seconds(ageSec), ...options },
        app,
      ),
  });
}

export async function sendCallback(url, { query = {}, headers, body }) {
  const response = await fetch(`${url}?${new URLSearchParams(query)}`, {
    method: body ? 'POST' : 'GET',
    headers,
    body,
  });
  return { status: response.status, text: await response.text() };
}
