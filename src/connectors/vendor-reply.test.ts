import { expect, it } from 'vitest';
import { outcomeOfStatus } from '../outbound/outcome.ts';
import { feishu } from './bots/feishu.ts';
import { slack } from './bots/slack.ts';
import { wecom } from './bots/wecom.ts';
import { dingtalkApp } from './chat-apps/dingtalk.ts';
import { feishuApp } from './chat-apps/feishu.ts';
import { aliyun } from './sms/aliyun.ts';
import { tencent } from './sms/tencent.ts';
import { twilio } from './sms/twilio.ts';
import { judgeByVendorReply } from './vendor-reply.ts';

const VENDORS = { aliyun, feishu, slack, tencent, twilio, wecom };
const MAY_HAVE_BEEN_SENT = { kind: 'unknown', blamesReceiver: true };
const BLOCKED = { kind: 'refused', blamesReceiver: true };
const REFUSED = { kind: 'refused', blamesReceiver: false };
const tencentError = (Code) => ({ Response: { Error: { Code } } });

it.each([
  ['aliyun', 200, { Code: 'isp.SYSTEM_ERROR' }, MAY_HAVE_BEEN_SENT],
  ['aliyun', 200, { Code: 'isv.MOBILE_NUMBER_ILLEGAL' }, REFUSED],
  ...['isp.RAM_PERMISSION_DENY', 'isv.DAY_LIMIT_CONTROL', 'isv.MONTH_LIMIT_CONTROL'].map((Code) => [
    'aliyun',
    200,
    { Code },
    BLOCKED,
  ]),
  ['aliyun', 404, { Code: 'InvalidAccessKeyId.NotFound' }, BLOCKED],
  ['tencent', 200, { Response: { SendStatusSet: [{ Code: 'LimitExceeded.AppMainlandChinaDailyLimit' }] } }, BLOCKED],
  ['tencent', 200, { Response: { Error: { Code: 'AuthFailure.SecretIdNotFound' } } }, BLOCKED],
  ['twilio', 401, { code: 20003 }, BLOCKED],
  ['aliyun', 200, { Code: 'isv.OUT_OF_SERVICE' }, BLOCKED],
  ['aliyun', 400, { Code: 'Throttling.User' }, BLOCKED],
  ['tencent', 200, tencentError('InternalError'), MAY_HAVE_BEEN_SENT],
  ['tencent', 200, tencentError('RequestLimitExceeded.UinLimitExceeded'), BLOCKED],
  ['tencent', 200, tencentError('FailedOperation.InsufficientBalanceInSmsPackage'), BLOCKED],
  ['wecom', 200, { errcode: -1 }, MAY_HAVE_BEEN_SENT],
  ['wecom', 200, { errcode: 45033 }, BLOCKED],
  ['feishu', 200, { code: 11233 }, BLOCKED],
  ['feishu', 200, { code: 19006 }, MAY_HAVE_BEEN_SENT],
  ['feishu', 400, { code: 19006 }, MAY_HAVE_BEEN_SENT],
  ['feishu', 400, { code: 9499, msg: 'too many request' }, BLOCKED],
  ['feishu', 400, { code: 9499, msg: 'Bad Request' }, REFUSED],
  ['slack', 200, 'message_sent', MAY_HAVE_BEEN_SENT],
  ['slack', 404, 'channel_not_found', REFUSED],
])('%s answering %i with %j', (name, status, body, expected) => {
  const judged = judgeByVendorReply(VENDORS[name].parseReply)(
    status,
    typeof body === 'string' ? body : JSON.stringify(body),
  );
  expect({ ...outcomeOfStatus(status, undefined), ...judged }).toMatchObject(expected);
});

it.each([
  ['Feishu', 'blocksAll', feishuApp, [11232, 11233, 11247, 99991401, 99991403, 99991662]],
  ['Feishu', 'tokenRefused', feishuApp, [99991665]],
  ['Feishu', 'noSuchPerson', feishuApp, [99992351, 99992360, 99992361, 99992363, 99992364]],
  ['Feishu', 'cardIsGone', feishuApp, [230011, 230031]],
  ['DingTalk', 'blocksAll', dingtalkApp, ['too.many.people', 'send.forbidden', 'ip.not.match', 'template.stopped']],
  ['DingTalk', 'noSuchPerson', dingtalkApp, ['staffId.notExisted']],
])("knows the codes of %s's app that mean only %s", (_vendor, meaning, app, codes) => {
  for (const code of codes) {
    const reply = app.parseReply(JSON.stringify({ code }));
    expect([code, Object.keys(reply).filter((key) => reply[key] === true)]).toEqual([code, [meaning]]);
  }
});
