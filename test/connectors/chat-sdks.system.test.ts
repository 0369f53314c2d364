// The vendors' own SDKs judge our requests, and the callbacks that the other tests send. Each is pointed at loopback.
import { createRequire } from 'node:module';
import { expect, it } from 'vitest';
import { PEOPLE } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { KEYS } from '../support/chat-apps.js';
import { VENDOR_SECRET } from '../support/vendors.js';
import { withChat } from '../support/with-chat.js';

const require = createRequire(import.meta.url);
const bus = useBus({ appLink: 'https://oa.example.com/{instanceId}' });

/** `ours` are the bus's requests to send a card and to update it. The SDK's then collect in `app.requests`. */
async function sendAndClose(type, config, deliveryErrors = []) {
  const api = await bus.tenant();
  const { app, offer } = await withChat(api, type, config);
  app.deliveryErrors = deliveryErrors;
  const { flow, card } = await offer();
  await api.publish(flow.task('approved', 1, PEOPLE.finance));
  await api.untilIdle();
  return { app, card, ours: app.requests.splice(0) };
}

const shapeOf = (authorization) => (request) => {
  const { method, url, json, headers } = request;
  return { method, url, json, authorization: headers[authorization]?.replace(/token-.*/, 'token') };
};

it("Feishu's SDK makes the same requests, and accepts the callback", async () => {
  const lark = require('@larksuiteoapi/node-sdk');
  const { app, card, ours } = await sendAndClose('feishuApp', { approveButtons: true });
  const quiet = {
    loggerLevel: lark.LoggerLevel.fatal,
    logger: Object.fromEntries(['error', 'warn', 'info', 'debug', 'trace'].map((level) => [level, () => {}])),
  };
  lark.defaultHttpInstance.defaults.proxy = false;
  const client = new lark.Client({ appId: 'cli_app', appSecret: VENDOR_SECRET, domain: app.url, ...quiet });
  const { data } = await client.im.v1.message.create({
    params: { receive_id_type: 'user_id' },
    data: { receive_id: 'UFINANCE', msg_type: 'interactive', content: JSON.stringify(card.first), uuid: card.key },
  });
  await client.im.v1.message.patch({
    path: { message_id: data.message_id },
    data: { content: JSON.stringify(card.content) },
  });
  expect(ours.map(shapeOf('authorization'))).toEqual(app.requests.map(shapeOf('authorization')));

  const dispatcher = new lark.EventDispatcher({ encryptKey: KEYS.encryptKey, ...quiet }).register({
    'card.action.trigger': (event) => event,
  });
  const judge = ({ headers, body }) => dispatcher.invoke(Object.assign(Object.create({ headers }), JSON.parse(body)));
  expect(await judge(app.callback(card, 'approve'))).toMatchObject({
    operator: { user_id: 'UFINANCE' },
    action: { value: { choice: 'approve' } },
  });
  expect(await judge(app.callback(card, 'approve', { key: 'guessed' }))).toBeUndefined();
});

it("Slack's SDK sends the same arguments, and accepts the callback", async () => {
  const [{ WebClient }, { isValidSlackRequest }] = [require('@slack/web-api'), require('@slack/bolt')];
  const { app, card, ours } = await sendAndClose('slackApp', { approveButtons: true });
  app.answer = () => ({ body: { ok: true } });
  const client = new WebClient(VENDOR_SECRET, { slackApiUrl: `${app.url}/api/`, retryConfig: { retries: 0 } });
  const text = '【待审批】采购申请 (CG-1)';
  await client.chat.postMessage({ channel: 'UFINANCE', text, blocks: card.first, mrkdwn: false, unfurl_links: false });
  await client.chat.update({ channel: 'DUFINANCE', ts: '0.000', text, blocks: card.content, parse: 'none' });
  // It sends a form, and we send JSON. Slack takes both.
  const asForm = (json) =>
    Object.fromEntries(
      Object.entries(json).map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value)]),
    );
  expect(ours.map(({ url, headers, json }) => [url, headers.authorization, asForm(json)])).toEqual(
    app.requests.map(({ url, headers, body }) => [
      url,
      headers.authorization,
      Object.fromEntries(new URLSearchParams(body)),
    ]),
  );

  const judge = ({ headers, body }) =>
    isValidSlackRequest({
      signingSecret: KEYS.signing,
      body,
      headers: { ...headers, 'x-slack-request-timestamp': Number(headers['x-slack-request-timestamp']) },
    });
  expect(
    [{}, { key: 'guessed' }, { ageSec: 400 }].map((options) => judge(app.callback(card, 'approve', options))),
  ).toEqual([true, false, false]);
});

it.each([['template.schema'], [null]])(
  "DingTalk's SDK makes the same requests, with the card template %s",
  async (cardTemplateId) => {
    const { app, card, ours } = await sendAndClose('dingtalkApp', { cardTemplateId }, ['flow control']);
    app.created.clear();
    app.deliveryErrors.push('flow control');
    async function call(api, name, fields, xAcsDingtalkAccessToken) {
      const sdk = require(`@alicloud/dingtalk/dist/${api}_1_0/client.js`);
      const client = new sdk.default({ protocol: 'http', endpoint: `127.0.0.1:${app.port}` });
      expect(client._endpoint).toBe(`127.0.0.1:${app.port}`);
      const request = new sdk[`${name}Request`](fields);
      const headers = sdk[`${name}Headers`] ? new sdk[`${name}Headers`]({ xAcsDingtalkAccessToken }) : {};
      return (await client[`${name[0].toLowerCase()}${name.slice(1)}WithOptions`](request, headers, {})).body;
    }
    const { accessToken } = await call('oauth2', 'GetAccessToken', { appKey: 'ding_app', appSecret: VENDOR_SECRET });
    // Its models drop any field that DingTalk does not have.
    const names = cardTemplateId
      ? ['CreateAndDeliver', 'CreateAndDeliver', 'DeliverCard', 'UpdateCard']
      : ['BatchSendOTO'];
    for (const [index, name] of names.entries())
      await call(cardTemplateId ? 'card' : 'robot', name, ours[index + 1].json, accessToken).catch(({ code }) =>
        expect(code).toBe('param.cardAlreadyExist'),
      );
    const shape = shapeOf('x-acs-dingtalk-access-token');
    expect(ours.map(shape)).toEqual(app.requests.map(shape));
    expect(app.cards[1].first).toEqual(card.first);
  },
);
