import { storedText } from '../../api/fields.ts';
import { text } from '../../base/text.ts';
import { headerValue } from '../../outbound/fields.ts';
import { unixNow } from '../../outbound/signature.ts';
import type { ConfigOf, CredentialsOf } from '../description.ts';
import { credential, setting } from '../description.ts';
import { hashCanonicalRequest, hmac, MAINLAND_MOBILE, type SmsProvider, signName } from './provider.ts';

const ALGORITHM = 'TC3-HMAC-SHA256';
/** Any internal error, except those that concern the request itself. */
const MAY_HAVE_BEEN_SENT = /^InternalError(?!\.(JsonParseFail|RequestTimeException|RestApiInterfaceNotExist|Sig))/;
/** Prefixes of the codes that concern the account, its keys or its signature, rather than one number. */
const ACCOUNT_WIDE_ERRORS = [
  'RequestLimitExceeded',
  'AuthFailure',
  'UnauthorizedOperation',
  'LimitExceeded.AppDailyLimit',
  'LimitExceeded.AppMainlandChinaDailyLimit',
  'LimitExceeded.AppGlobalDailyLimit',
  'FailedOperation.InsufficientBalanceInSmsPackage',
  'FailedOperation.SignatureIncorrectOrUnapproved',
  'InvalidParameterValue.SdkAppIdNotExist',
  'InternalError.RequestTimeException',
];

const settings = {
  signName,
  sdkAppId: setting(storedText(64).min(1), 'SdkAppId'),
  region: setting(headerValue.default('ap-guangzhou'), text('Region', '地域')),
  secretId: credential(headerValue, 'SecretId'),
  secretKey: credential(headerValue, 'SecretKey'),
};

export const tencent: SmsProvider<ConfigOf<typeof settings>, CredentialsOf<typeof settings>> = {
  endpoint: 'https://sms.tencentcloudapi.com/',
  settings,
  badNumber: /\.(IncorrectPhoneNumber|PhoneNumberParseFail|PhoneNumberInBlacklist)$/,
  limitedNumber: /^LimitExceeded\.PhoneNumber/,

  formatNumber: (to) => (MAINLAND_MOBILE.test(to) ? `+86${to}` : to),

  buildRequest(url, { sdkAppId, signName, region }, { secretId, secretKey }, { to, template, params }) {
    const body = JSON.stringify({
      PhoneNumberSet: [to],
      SmsSdkAppId: sdkAppId,
      SignName: signName,
      TemplateId: template,
      TemplateParamSet: params.map(([, value]) => value),
    });
    const timestamp = unixNow();
    const scope = [new Date(timestamp * 1000).toISOString().slice(0, 10), 'sms', 'tc3_request'];
    const key = scope.reduce<string | Buffer>(hmac, `TC3${secretKey}`);
    const signed = { 'content-type': 'application/json' };
    const { digest, signedHeaders } = hashCanonicalRequest(url, signed, body);
    const signature = hmac(key, [ALGORITHM, timestamp, scope.join('/'), digest].join('\n')).toString('hex');
    const headers = {
      ...signed,
      'X-TC-Action': 'SendSms',
      'X-TC-Version': '2021-01-11',
      'X-TC-Region': region,
      'X-TC-Timestamp': String(timestamp),
      Authorization: `${ALGORITHM} Credential=${secretId}/${scope.join('/')}, SignedHeaders=${signedHeaders}, Signature=${signature}`,
    };
    return { headers, body };
  },

  // A request can succeed while its one number fails.
  parseReply(body) {
    const { Response: response } = JSON.parse(body);
    const { Code: code, Message: message } = response.Error ?? response.SendStatusSet[0];
    if (!code) return undefined;
    return {
      ok: code === 'Ok',
      code,
      message,
      blocksAll: ACCOUNT_WIDE_ERRORS.some((start) => code.startsWith(start)),
      unknown: MAY_HAVE_BEEN_SENT.test(code),
    };
  },
};
