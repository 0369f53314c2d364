import { z } from 'zod';
import { mapValues } from '../../base/collections.ts';
import { NeedsNewerRelease } from '../../base/errors.ts';
import { oneLine, text } from '../../base/text.ts';
import { httpUrl } from '../../outbound/fields.ts';
import { badAddressee, failure, type Outcome } from '../../outbound/outcome.ts';
import type { ConfigOf, Settings } from '../description.ts';
import { ENDPOINT, setting } from '../description.ts';
import type { ConnectorType } from '../destination.ts';
import { judgeByVendorReply } from '../vendor-reply.ts';
import { aliyun } from './aliyun.ts';
import type { SmsProvider } from './provider.ts';
import { tencent } from './tencent.ts';
import { twilio } from './twilio.ts';

const PROVIDERS = { aliyun, tencent, twilio } satisfies Record<string, SmsProvider>;
const DEFAULT_PARAM_LENGTH = 35;

const settings = {
  provider: setting(z.enum(Object.keys(PROVIDERS) as (keyof typeof PROVIDERS)[]), text('Provider', '服务商'), {
    options: { aliyun: text('Aliyun', '阿里云'), tencent: text('Tencent Cloud', '腾讯云'), twilio: 'Twilio' },
    initial: 'aliyun',
  }),
  endpoint: setting(httpUrl.nullish(), ENDPOINT, { decidesTrust: true, isApiOnly: true }),
  /** Providers limit a variable's length, and for some the limit depends on the account. */
  maxParamLength: setting(z.int().min(1).max(500).nullish(), text('Longest variable', '变量长度上限'), {
    placeholder: String(DEFAULT_PARAM_LENGTH),
  }),
};
type Config = ConfigOf<typeof settings>;

function getProvider(config: Config): SmsProvider {
  if (!Object.hasOwn(PROVIDERS, config.provider)) throw new NeedsNewerRelease(`the SMS provider ${config.provider}`);
  return PROVIDERS[config.provider];
}

function getEndpointUrl(config: Config): URL {
  return new URL(config.endpoint ?? getProvider(config).endpoint);
}

const WEB_ADDRESS = new RegExp(
  [
    /(https?:\/\/|(?<![\w.-])www\.)[!-~]*/,
    /(?<![\w.-])[\w.-]+\.(com|cn|net|org)\b([.:/?#][!-~]*)?/,
    /(?<![\d.])\d{1,3}(\.\d{1,3}){3}\b([:/][!-~]*)?/,
  ]
    .map((form) => form.source)
    .join('|'),
  'gi',
);

/** Providers refuse a whole message for a URL, a domain or an IP address in a variable. */
export function withoutWebAddresses(variable: string): string {
  return variable.replace(WEB_ADDRESS, '…');
}

function judgeReply(provider: SmsProvider, status: number, body: string | undefined): Partial<Outcome> | undefined {
  let code = '';
  const judged = judgeByVendorReply((text) => {
    const reply = provider.parseReply(text);
    code = String(reply?.code);
    return reply;
  })?.(status, body);
  if (!judged?.errorMessage || status >= 500) return judged;
  if (provider.badNumber.test(code)) return badAddressee(`vendor_${code}`, judged.errorMessage);
  return provider.limitedNumber?.test(code) ? { ...judged, concernsAddressee: true } : judged;
}

export const smsConnector: ConnectorType<Config, Record<string, string>> = {
  name: 'sms',
  label: text('SMS', '短信'),
  kind: 'sms',
  settings,
  variants: { by: 'provider', of: mapValues(PROVIDERS, (provider): Settings => provider.settings) },
  addresses: (config) => [{ field: 'config.endpoint', url: getEndpointUrl(config) }],

  open: ({ config, credentials, timeoutMs }, http) => ({
    async sendMessage({ to, sms }, { mayStart }) {
      if (!to || !sms) return failure('permanent', 'sms_incomplete', 'Not sent: an SMS needs a number and a template');
      const params = sms.params.map(([name, value]): [string, string] => [
        name,
        oneLine(withoutWebAddresses(value), config.maxParamLength ?? DEFAULT_PARAM_LENGTH),
      ]);
      const url = getEndpointUrl(config);
      const provider = getProvider(config);
      const number = provider.formatNumber(to);
      if (!number) {
        const reason = `Not sent: ${config.provider} could take this number for another country's`;
        return { ...failure('permanent', 'ambiguous_number', reason), concernsAddressee: true };
      }
      const request = provider.buildRequest(url, config, credentials, { to: number, template: sms.template, params });
      return http.send({
        ...request,
        url,
        method: 'POST',
        timeoutMs,
        mayStart,
        secrets: Object.values(credentials),
        judge: (status, body) => judgeReply(provider, status, body),
      });
    },
  }),
};
