// Loopback stand-ins for the chat and SMS vendors. Each checks a request's signature by its vendor's recipe,
// without the product's code, and answers as that vendor does.
import { createHash, createHmac } from 'node:crypto';
import { receiver } from './bus.js';

export const VENDOR_SECRET = 'vendor-secret-0123';
export const BOT_TOKEN = 'bot-token-0123';

const sha256 = (content) => createHash('sha256').update(content).digest('hex');
const hmac = (key, content) => createHmac('sha256', key).update(content).digest();
const queryOf = ({ url }) => Object.fromEntries(new URL(url, 'http://vendor').searchParams);
const isRecent = (timeMs) => Math.abs(Date.now() - timeMs) < 300_000;
const rfc3986 = (value) =>
  encodeURIComponent(value).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

function canonicalDigest({ headers, body }, query, signedHeaders) {
  const lines = signedHeaders.split(';').map((name) => `${name}:${headers[name]}\n`);
  return sha256(`POST\n/\n${query}\n${lines.join('')}\n${signedHeaders}\n${sha256(body)}`);
}

const bot = (type, path) => (url, secret) => ({ type, credentials: { webhookUrl: url + path, secret } });
const sms = (provider, config, credentials) => (endpoint, secret) => ({
  type: 'sms',
  config: { provider, endpoint, ...config },
  credentials: credentials(secret),
});

export const VENDORS = {
  feishu: {
    connector: bot('feishu', `/open-apis/bot/v2/hook/${BOT_TOKEN}`),
    accepts: ({ json }) =>
      isRecent(json.timestamp * 1000) &&
      json.sign === hmac(`${json.timestamp}\n${VENDOR_SECRET}`, '').toString('base64'),
    ok: { body: { code: 0, msg: 'success' } },
    refusal: { body: { code: 19021, msg: 'sign match fail' } },
    refusalCode: '19021',
  },
  dingtalk: {
    connector: bot('dingtalk', `/robot/send?access_token=${BOT_TOKEN}`),
    accepts(request) {
      const { access_token: token, timestamp, sign } = queryOf(request);
      return (
        token === BOT_TOKEN &&
        isRecent(Number(timestamp)) &&
        sign === hmac(VENDOR_SECRET, `${timestamp}\n${VENDOR_SECRET}`).toString('base64')
      );
    },
    ok: { body: { errcode: '0', errmsg: 'ok' } },
    refusal: { body: { errcode: 310000, errmsg: 'sign not match' } },
    refusalCode: '310000',
  },
  wecom: {
    connector: (url, secret) => bot('wecom', `/cgi-bin/webhook/send?key=${secret}`)(url),
    accepts: (request) =>
      queryOf(request).key === VENDOR_SECRET && Buffer.byteLength(request.json.markdown.content) <= 4096,
    ok: { body: { errcode: 0, errmsg: 'ok' } },
    refusal: { body: { errcode: 93000, errmsg: 'invalid webhook url' } },
    refusalCode: '93000',
  },
  slack: {
    connector: (url, secret) => bot('slack', `/services/T0/B0/${secret}`)(url),
    accepts: ({ url, json }) => url.endsWith(VENDOR_SECRET) && json.blocks[0].text.text.length <= 150,
    ok: { body: 'ok' },
    refusal: { status: 403, body: 'action_prohibited' },
    refusalCode: 'action_prohibited',
  },
  aliyun: {
    connector: sms('aliyun', { signName: '审批(测试)' }, (accessKeySecret) => ({ accessKeyId: 'id', accessKeySecret })),
    accepts(request) {
      const [, signedHeaders, signature] = /^ACS3-HMAC-SHA256 Credential=id,SignedHeaders=(.+),Signature=(.+)$/.exec(
        request.headers.authorization,
      );
      const mustSign = Object.keys(request.headers).filter((name) => /^(host$|x-acs-)/.test(name));
      const query = Object.entries(queryOf(request))
        .sort()
        .map(([name, value]) => `${name}=${rfc3986(value)}`);
      const digest = canonicalDigest(request, query.join('&'), signedHeaders);
      return (
        signedHeaders === mustSign.sort().join(';') &&
        /:\d\dZ$/.test(request.headers['x-acs-date']) &&
        signature === hmac(VENDOR_SECRET, `ACS3-HMAC-SHA256\n${digest}`).toString('hex')
      );
    },
    read: (request) => ({
      to: queryOf(request).PhoneNumbers,
      template: queryOf(request).TemplateCode,
      params: Object.values(JSON.parse(queryOf(request).TemplateParam)),
    }),
    ok: { body: { Code: 'OK', Message: 'OK', BizId: '1', RequestId: '1' } },
    refusal: { body: { Code: 'isv.BUSINESS_LIMIT_CONTROL', Message: '触发流控' } },
  },
  tencent: {
    connector: sms('tencent', { sdkAppId: '1400', signName: '审批' }, (secretKey) => ({ secretId: 'id', secretKey })),
    accepts(request) {
      const timestamp = request.headers['x-tc-timestamp'];
      const date = new Date(timestamp * 1000).toISOString().slice(0, 10);
      const key = hmac(hmac(hmac(`TC3${VENDOR_SECRET}`, date), 'sms'), 'tc3_request');
      const scope = `${date}/sms/tc3_request`;
      const signature = hmac(
        key,
        `TC3-HMAC-SHA256\n${timestamp}\n${scope}\n${canonicalDigest(request, '', 'content-type;host')}`,
      ).toString('hex');
      return (
        request.headers.authorization ===
        `TC3-HMAC-SHA256 Credential=id/${scope}, SignedHeaders=content-type;host, Signature=${signature}`
      );
    },
    read: ({ json }) => ({ to: json.PhoneNumberSet[0], template: json.TemplateId, params: json.TemplateParamSet }),
    ok: { body: { Response: { SendStatusSet: [{ Code: 'Ok', SerialNo: '1' }] } } },
    refusal: { body: { Response: { Error: { Code: 'AuthFailure.SignatureFailure', Message: 'bad signature' } } } },
  },
  twilio: {
    connector: sms('twilio', { from: '+15005550006' }, (authToken) => ({ accountSid: 'AC1', authToken })),
    accepts: ({ url, headers }) =>
      url === '/2010-04-01/Accounts/AC1/Messages.json' &&
      headers.authorization === `Basic ${btoa(`AC1:${VENDOR_SECRET}`)}`,
    read({ body }) {
      const form = Object.fromEntries(new URLSearchParams(body));
      return {
        to: form.To,
        template: form.ContentSid,
        text: form.Body,
        params: Object.values(JSON.parse(form.ContentVariables ?? '{}')),
      };
    },
    ok: { status: 201, body: { sid: 'SM1', status: 'queued' } },
    refusal: { status: 401, body: { code: 20003, message: 'Authenticate', status: 401 } },
  },
};

/** `server.messages` holds only what the vendor accepted. */
export async function startVendor(name, secret = VENDOR_SECRET) {
  const vendor = VENDORS[name];
  const messages = [];
  const server = await receiver((request) => {
    if (!vendor.accepts(request)) return vendor.refusal;
    messages.push(vendor.read?.(request) ?? request.json);
    return vendor.ok;
  });
  return Object.assign(server, {
    messages,
    connector: { name, code: name, rateLimitEnabled: false, ...vendor.connector(server.url, secret) },
  });
}
