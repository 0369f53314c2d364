import { expect, it } from 'vitest';
import { outcomeOfStatus } from '../outbound/outcome.ts';
import { feishu } from './bots/feishu.ts';
import { slack } from './bots/slack.ts';
import { wecom } from './bots/wecom.ts';
import { aliyun } from './sms/aliyun.ts';
import { tencent } from './sms/tencent.ts';
import { judgeBy } from './verdict.ts';

const VENDORS = { aliyun, feishu, slack, tencent, wecom };
const MAY_HAVE_GONE = { kind: 'unknown', blamesReceiver: true };
const THROTTLED = { kind: 'refused', blamesReceiver: true };
const REFUSED = { kind: 'refused', blamesReceiver: false };
const tencentError = (Code) => ({ Response: { Error: { Code } } });

it.each([
  ['aliyun', 200, { Code: 'isp.SYSTEM_ERROR' }, MAY_HAVE_GONE],
  ['aliyun', 200, { Code: 'isp.RAM_PERMISSION_DENY' }, REFUSED],
  ['aliyun', 200, { Code: 'isv.OUT_OF_SERVICE' }, THROTTLED],
  ['aliyun', 400, { Code: 'Throttling.User' }, THROTTLED],
  ['tencent', 200, tencentError('InternalError'), MAY_HAVE_GONE],
  ['tencent', 200, tencentError('RequestLimitExceeded.UinLimitExceeded'), THROTTLED],
  ['tencent', 200, tencentError('FailedOperation.InsufficientBalanceInSmsPackage'), THROTTLED],
  ['wecom', 200, { errcode: -1 }, MAY_HAVE_GONE],
  ['wecom', 200, { errcode: 45033 }, THROTTLED],
  ['feishu', 200, { code: 19006 }, MAY_HAVE_GONE],
  ['feishu', 400, { code: 19006 }, MAY_HAVE_GONE],
  ['feishu', 400, { code: 9499, msg: 'too many request' }, THROTTLED],
  ['feishu', 400, { code: 9499, msg: 'Bad Request' }, REFUSED],
  ['slack', 200, 'message_sent', MAY_HAVE_GONE],
  ['slack', 404, 'channel_not_found', REFUSED],
])('%s answering %i with %j', (name, status, body, expected) => {
  const judged = judgeBy(VENDORS[name].read)(status, typeof body === 'string' ? body : JSON.stringify(body));
  expect({ ...outcomeOfStatus(status, undefined), ...judged }).toMatchObject(expected);
});
