// Checks a webhook from Zenith Admin.

import { parseTime } from '../../api/time.ts';
import { BusError, invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { SIGNATURE_HEADER } from '../../outbound/signature.ts';
import { SignatureError, verifySignature, type WorkflowEvent } from '../../verify.ts';
import type { ZenithAdminSource } from './settings.ts';

/** Zones differ by at least this much, and clocks by far less. */
const MAX_TIME_GAP_MS = 14 * 60 * 1000;

const REFUSALS = {
  missing_header: text(
    'The request is not signed. Give its subscription the webhook secret.',
    '请求没有签名，请在它的事件订阅中填写 Webhook 密钥。',
  ),
  malformed_header: text('X-Zenith-Signature is malformed.', 'X-Zenith-Signature 格式错误。'),
  mismatch: text(
    "The signature is wrong. Give its subscription this source's webhook secret.",
    '签名不正确，请在它的事件订阅中填写本事件源的 Webhook 密钥。',
  ),
  expired: text("The signature is over five minutes from this machine's clock.", '签名时间与本机时钟相差超过五分钟。'),
};

/** False for its test delivery. */
export function checkWebhook({ config, credentials }: ZenithAdminSource, body: string, headers: Headers): boolean {
  const { occurredAt, test } = Object(verify(body, headers, credentials.webhookSecret)) as WorkflowEvent;
  const aheadMs =
    ((typeof occurredAt === 'string' && parseTime(occurredAt, config.timeZone)?.getTime()) || Date.now()) - Date.now();
  // A real event may be an old one that is sent again, but a test is always made just now.
  if ((test === true ? Math.abs(aheadMs) : aheadMs) < MAX_TIME_GAP_MS) return test !== true;
  const message = text(
    `is not the present time in ${config.timeZone}. Set the source's timeZone to the engine's APP_TIME_ZONE`,
    `按 ${config.timeZone} 解读不是当前时间，请将事件源的 timeZone 设为引擎的 APP_TIME_ZONE`,
  );
  throw invalidField('occurredAt', message);
}

function verify(body: string, headers: Headers, secret: string): unknown {
  try {
    return verifySignature({ body, header: headers.get(SIGNATURE_HEADER), secret });
  } catch (error) {
    if (error instanceof SignatureError) throw new BusError(401, 'bad_signature', REFUSALS[error.code]);
    throw invalidField('', text('The body is not JSON.', '请求体不是 JSON。'));
  }
}
