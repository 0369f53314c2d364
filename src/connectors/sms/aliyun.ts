import { hash } from 'node:crypto';
import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { headerValue } from '../../outbound/fields.ts';
import { canonicalRequest, hmac, MAINLAND_MOBILE, type SmsProvider } from './provider.ts';

const ALGORITHM = 'ACS3-HMAC-SHA256';
const MAY_HAVE_GONE = /^isp\.(SYSTEM_ERROR|UNKNOWN|GATEWAY_ERROR)$/;
const THROTTLED = /^Throttling|^isv\.(AMOUNT_NOT_ENOUGH|OUT_OF_SERVICE)$/;

const config = z.object({ signName: storedText(64).min(1) });
const credentials = z.strictObject({ accessKeyId: headerValue, accessKeySecret: headerValue });

/** RFC 3986, which also encodes the five characters that JavaScript leaves alone. */
function encode(value: string): string {
  return encodeURIComponent(value).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

export const aliyun: SmsProvider<z.infer<typeof config>, z.infer<typeof credentials>> = {
  endpoint: 'https://dysmsapi.aliyuncs.com/',
  config,
  credentials,

  // It takes no plus, so +1 312 555 0123 would reach a stranger's mainland mobile.
  numberFor: (to) => (to.startsWith('+') && MAINLAND_MOBILE.test(to.slice(1)) ? undefined : to.replace(/^\+(86)?/, '')),

  request(url, { signName }, { accessKeyId, accessKeySecret }, { to, template, params }) {
    // In alphabetical order, as the signature needs them.
    const query = {
      PhoneNumbers: to,
      SignName: signName,
      TemplateCode: template,
      TemplateParam: JSON.stringify(Object.fromEntries(params)),
    };
    url.search = Object.entries(query)
      .map(([name, value]) => `${name}=${encode(value)}`)
      .join('&');
    const headers = {
      'x-acs-action': 'SendSms',
      'x-acs-version': '2017-05-25',
      'x-acs-date': new Date().toISOString().replace(/\.\d+/, ''),
      'x-acs-signature-nonce': crypto.randomUUID(),
      'x-acs-content-sha256': hash('sha256', ''),
    };
    const { digest, signedHeaders } = canonicalRequest(url, headers, '');
    const signature = hmac(accessKeySecret, `${ALGORITHM}\n${digest}`).toString('hex');
    const authorization = `${ALGORITHM} Credential=${accessKeyId},SignedHeaders=${signedHeaders},Signature=${signature}`;
    return { headers: { ...headers, accept: 'application/json', authorization } };
  },

  read(body) {
    const { Code: code, Message: message } = JSON.parse(body);
    if (!code) return undefined;
    return { ok: code === 'OK', code, message, throttled: THROTTLED.test(code), unknown: MAY_HAVE_GONE.test(code) };
  },
};
