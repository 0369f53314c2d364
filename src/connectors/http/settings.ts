import { z } from 'zod';
import { blankAsNull, storedText } from '../../api/fields.ts';
import { addIssue, issueMessage } from '../../api/validate.ts';
import { text } from '../../base/text.ts';
import { headerMap, headerName, headerValue, httpUrl } from '../../outbound/fields.ts';
import { certificates, checkClientCertificate, privateKey } from '../certificates.ts';
import type { Connector } from '../connector.ts';

/** The settings that each `authType` requires. */
export const REQUIRED_SETTINGS = {
  none: [],
  bearer: ['credentials.token'],
  basic: ['credentials.username'],
  apiKey: ['credentials.apiKey'],
  oauth2: ['config.tokenUrl', 'config.clientId', 'credentials.clientSecret'],
} as const;

const tokenUrl = httpUrl.refine(
  (url) => !/[?&][^&=]*(secret|password|key|token)[^&=]*=/i.test(url),
  issueMessage('is shown to viewers, so it must not hold a secret', '该地址对查看者可见，不能包含密钥'),
);

const shape = z.object({
  config: z.strictObject({
    baseUrl: httpUrl.refine(
      (url) => !url.includes('?'),
      issueMessage(
        'must have no query string; put parameters in config.query',
        '不能带查询参数，请写在 config.query 中',
      ),
    ),
    headers: headerMap.default({}),
    query: z.record(storedText(128).min(1), storedText(2048)).default({}),
    authType: z.enum(['none', 'bearer', 'basic', 'apiKey', 'oauth2']).default('none'),
    apiKeyHeader: headerName.default('X-API-Key'),
    tokenUrl: blankAsNull(tokenUrl).optional(),
    clientId: blankAsNull(storedText(256)).optional(),
    scope: blankAsNull(storedText(2048)).optional(),
    audience: blankAsNull(storedText(2048)).optional(),
    resource: blankAsNull(storedText(2048)).optional(),
    clientAuth: z.enum(['basic', 'body']).nullish(),
    caCert: blankAsNull(certificates).optional(),
  }),
  credentials: z
    .strictObject({
      token: headerValue,
      username: storedText(256),
      password: storedText(1024),
      apiKey: headerValue,
      clientSecret: storedText(4096),
      clientCert: certificates,
      clientKey: privateKey,
    })
    .partial(),
});

export const httpSettings = shape.transform((settings, context) => {
  const { config, credentials } = settings;
  for (const needed of REQUIRED_SETTINGS[config.authType]) {
    const [part, field] = needed.split('.') as ['config' | 'credentials', string];
    const reason = text(`is required for authType ${config.authType}`, `鉴权方式为 ${config.authType} 时必填`);
    if (!(settings[part] as Record<string, unknown>)[field]) addIssue(context, reason, [part, field]);
  }
  checkClientCertificate(credentials, context);
  if (credentials.clientCert && ![config.baseUrl, config.tokenUrl].some((url) => url?.startsWith('https:'))) {
    addIssue(context, text('must be https:// for a client certificate', '使用客户端证书时须为 https://'), [
      'config',
      'baseUrl',
    ]);
  }
  return settings;
});

export type HttpConfig = z.output<typeof shape>['config'];
export type HttpCredentials = z.output<typeof shape>['credentials'];
export type HttpConnector = Connector<HttpConfig, HttpCredentials>;
