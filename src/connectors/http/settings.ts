import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { issueMessage } from '../../api/validate.ts';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { headerMap, headerName, headerValue, httpUrl } from '../../outbound/fields.ts';
import {
  authoritySetting,
  CERTIFICATE_HINTS,
  certificates,
  checkClientCertificate,
  privateKey,
} from '../certificates.ts';
import type { Connector } from '../connector.ts';
import type { ConfigOf, CredentialsOf, Hints } from '../description.ts';
import { credential, PASSWORD, setting, USER_NAME } from '../description.ts';

const tokenUrl = httpUrl.refine(
  (url) => !/[?&][^&=]*(secret|password|key|token)[^&=]*=/i.test(url),
  issueMessage('is shown to viewers, so it must not hold a secret', '该地址对查看者可见，不能包含密钥'),
);

const baseUrl = httpUrl.refine(
  (url) => !url.includes('?'),
  issueMessage('must have no query string; put parameters in config.query', '不能带查询参数，请写在 config.query 中'),
);
const optionalText = (length: number): z.ZodOptional<z.ZodType<string | null>> =>
  blankAsNull(storedText(length)).optional();

export const AUTH_TYPES = {
  none: text('None', '无'),
  bearer: 'Bearer',
  basic: 'Basic',
  apiKey: 'API Key',
  oauth2: 'OAuth2',
};
type AuthType = keyof typeof AUTH_TYPES;
const usedBy = (is: AuthType): Hints => ({ when: { setting: 'authType', is } });
const neededBy = (is: AuthType): Hints => ({ ...usedBy(is), isNeeded: true });

const IN_HEADER = text('In a Basic header', 'Basic 请求头');
const section = text('Private authority and client certificate', '私有 CA 与客户端证书');

export const httpSettings = {
  baseUrl: setting(baseUrl, text('Base URL', '基础地址'), { size: 'wide' }),
  authType: setting(z.enum(Object.keys(AUTH_TYPES) as AuthType[]).default('none'), text('Authentication', '鉴权方式'), {
    options: AUTH_TYPES,
  }),
  token: credential(headerValue.optional(), text('Token', '令牌'), neededBy('bearer')),
  username: credential(storedText(256).optional(), USER_NAME, neededBy('basic')),
  password: credential(storedText(1024).optional(), PASSWORD, usedBy('basic')),
  apiKey: credential(headerValue.optional(), 'API Key', neededBy('apiKey')),
  apiKeyHeader: setting(headerName.default('X-API-Key'), text('Header', '请求头名称'), usedBy('apiKey')),
  tokenUrl: setting(blankAsNull(tokenUrl).optional(), text('Token URL', '令牌地址'), {
    ...neededBy('oauth2'),
    decidesTrust: true,
  }),
  clientId: setting(optionalText(256), 'Client ID', neededBy('oauth2')),
  clientSecret: credential(storedText(4096).optional(), 'Client Secret', neededBy('oauth2')),
  scope: setting(optionalText(2048), 'Scope', usedBy('oauth2')),
  audience: setting(optionalText(2048), 'Audience', usedBy('oauth2')),
  resource: setting(optionalText(2048), 'Resource', usedBy('oauth2')),
  clientAuth: setting(z.enum(['basic', 'body']).nullish(), text('Send the secret', '密钥传递方式'), {
    ...usedBy('oauth2'),
    options: { basic: IN_HEADER, body: text('In the body', '请求体') },
    placeholder: IN_HEADER,
  }),
  headers: setting(headerMap.default({}), text('Extra headers', '附加请求头'), {
    placeholder: text('Add a header', '添加请求头'),
  }),
  query: setting(z.record(storedText(128).min(1), storedText(2048)).default({}), text('Query parameters', '查询参数'), {
    placeholder: text('Add a parameter', '添加参数'),
  }),
  caCert: authoritySetting({ section }),
  clientCert: credential(certificates.optional(), text('Client certificate', '客户端证书'), {
    ...CERTIFICATE_HINTS,
    section,
  }),
  clientKey: credential(privateKey.optional(), text('Its private key', '客户端私钥'), {
    size: 'lines',
    placeholder: '-----BEGIN PRIVATE KEY-----',
    section,
  }),
};

export function checkHttpSettings({ baseUrl, tokenUrl }: HttpConfig, credentials: HttpCredentials): void {
  checkClientCertificate(credentials);
  if (credentials.clientCert && ![baseUrl, tokenUrl].some((url) => url?.startsWith('https:')))
    throw invalidField(
      'config.baseUrl',
      text('must be https:// for a client certificate', '使用客户端证书时须为 https://'),
    );
}

export type HttpConfig = ConfigOf<typeof httpSettings>;
export type HttpCredentials = CredentialsOf<typeof httpSettings>;
export type HttpConnector = Connector<HttpConfig, HttpCredentials>;
