import { hash } from 'node:crypto';
import { headerValue } from '../../outbound/fields.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential } from '../description.ts';
import { hashCanonicalRequest, hmac, MAINLAND_MOBILE, type SmsProvider, signName } from './provider.ts';

const ALGORITHM = 'ACS3-HMAC-SHA256';
const MAY_HAVE_BEEN_SENT = /^isp\.(SYSTEM_ERROR|UNKNOWN|GATEWAY_ERROR)$/;
/** Prefixes of the codes that concern the account, its keys or its signature, rather than one number. */
const ACCOUNT_WIDE_ERRORS = [
  'Throttling',
  'InvalidAccessKeyId',
  'Forbidden',
  'SignatureDoesNotMatch',
  'InvalidTimeStamp',
  'isp.RAM_PERMISSION_DENY',
  'isv.DAY_LIMIT_CONTROL',
  'isv.MONTH_LIMIT_CONTROL',
  'isv.AMOUNT_NOT_ENOUGH',
  'isv.OUT_OF_SERVICE',
  'isv.ACCOUNT_',
  'isv.SECURITY_FROZEN_ACCOUNT',
  'isv.PRODUCT_UN',
  'isv.DENY_IP_RANGE',
  'isv.SMS_SIGNATURE_ILLEGAL',
  'isv.SMS_SIGN_ILLEGAL',
];

const settings = {
  signName,
  accessKeyId: credential(headerValue, 'AccessKey ID'),
  accessKeySecret: credential(headerValue, 'AccessKey Secret'),
};

/** RFC 3986, which also encodes the five characters that JavaScript leaves alone. */
function encode(value: string): string {
  return encodeURIComponent(value).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

export const aliyun: SmsProvider<ConfigOf<typeof settings>, CredentialsOf<typeof settings>> = {
  endpoint: 'https://dysmsapi.aliyuncs.com/',
  settings,
  badNumber: /^isv\.MOBILE_NUMBER_ILLEGAL$/,
  limitedNumber: /^isv\.BUSINESS_LIMIT_CONTROL$/,

  // Aliyun takes numbers without a plus, so +1 312 555 0123 would reach a stranger's mainland mobile.
  formatNumber: (to) =>
    to.startsWith('+') && MAINLAND_MOBILE.test(to.slice(1)) ? undefined : to.replace(/^\+(86)?/, ''),

  buildRequest(url, { signName }, { accessKeyId, accessKeySecret }, { to, template, params }) {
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
    const { digest, signedHeaders } = hashCanonicalRequest(url, headers, '');
    const signature = hmac(accessKeySecret, `${ALGORITHM}\n${digest}`).toString('hex');
    const authorization = `${ALGORITHM} Credential=${accessKeyId},SignedHeaders=${signedHeaders},Signature=${signature}`;
    return { headers: { ...headers, accept: 'application/json', authorization } };
  },

  parseReply(body) {
    const { Code: code, Message: message } = JSON.parse(body);
    if (!code) return undefined;
    const blocksAll = ACCOUNT_WIDE_ERRORS.some((start) => code.startsWith(start));
    return { ok: code === 'OK', code, message, blocksAll, unknown: MAY_HAVE_BEEN_SENT.test(code) };
  },
};
