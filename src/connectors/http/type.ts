import { z } from 'zod';
import { storedText } from '../../api/fields.ts';
import { complain, saying } from '../../api/validate.ts';
import { NeedsNewerRelease } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { type HeaderMap, headerMap, headerName, headerValue, httpUrl } from '../../outbound/fields.ts';
import type { Connector, ConnectorType } from '../connector.ts';

const NEEDED = { none: [], bearer: ['token'], basic: ['username'], apiKey: ['apiKey'] } as const;

const settings = z
  .object({
    config: z.strictObject({
      baseUrl: httpUrl.refine(
        (url) => !url.includes('?'),
        saying('must have no query string; put parameters in config.query', '不能带查询参数，请写在 config.query 中'),
      ),
      headers: headerMap.default({}),
      query: z.record(storedText(128).min(1), storedText(2048)).default({}),
      authType: z.enum(['none', 'bearer', 'basic', 'apiKey']).default('none'),
      apiKeyHeader: headerName.default('X-API-Key'),
    }),
    credentials: z
      .strictObject({ token: headerValue, username: storedText(256), password: storedText(1024), apiKey: headerValue })
      .partial(),
  })
  .superRefine(({ config, credentials }, context) => {
    for (const field of NEEDED[config.authType]) {
      const why = text(`is required for authType ${config.authType}`, `鉴权方式为 ${config.authType} 时必填`);
      if (!credentials[field]) complain(context, why, ['credentials', field]);
    }
  });

type Settings = z.output<typeof settings>;
export type HttpConfig = Settings['config'];
export type HttpConnector = Connector<HttpConfig, Settings['credentials']>;

export const httpConnector: ConnectorType<HttpConfig, Settings['credentials']> = {
  channel: 'http',
  settings,
  address: (config) => ({ field: 'config.baseUrl', url: new URL(config.baseUrl) }),

  /** A HEAD of the base URL, which changes nothing. It passes unless the server fails or refuses the credentials. */
  async check(http, connector) {
    const request = authorise(connector, new URL(connector.config.baseUrl), {});
    const outcome = await http.send({ ...request, method: 'HEAD', timeoutMs: connector.timeoutMs });
    const status = outcome.responseStatus ?? 500;
    const passed = status === 501 || (status < 500 && status !== 401 && status !== 403);
    return passed ? { ...outcome, kind: 'delivered', errorCode: undefined, errorMessage: undefined } : outcome;
  },

  send(http, connector, { title, facts, link, data }, { operationKey, mayStart }) {
    const { headers, ...request } = authorise(connector, new URL(connector.config.baseUrl), {});
    return http.send({
      ...request,
      method: 'POST',
      headers: { ...headers, 'Content-Type': 'application/json', 'X-Idempotency-Key': operationKey },
      body: JSON.stringify({ title, facts: Object.fromEntries(facts), link, ...data }),
      timeoutMs: connector.timeoutMs,
      mayStart,
    });
  },
};

export interface AuthorisedRequest {
  url: URL;
  headers: HeaderMap;
  secrets: string[];
}

/** Adds the connector's query, headers and authentication to a request. They win over the user's own. */
export function authorise({ config, credentials }: HttpConnector, target: URL, own: HeaderMap): AuthorisedRequest {
  if (!Object.hasOwn(NEEDED, config.authType)) throw new NeedsNewerRelease(`the authType ${config.authType}`);
  const url = new URL(target);
  if (Object.keys(config.query).length > 0) {
    // The user's own pairs stay as they were written, since decoding and encoding them could change their bytes.
    const isOverridden = (pair: string): boolean =>
      [...new URLSearchParams(pair).keys()].some((name) => Object.hasOwn(config.query, name));
    const kept = url.search
      .slice(1)
      .split('&')
      .filter((pair) => pair && !isOverridden(pair));
    url.search = [...kept, new URLSearchParams(config.query)].join('&');
  }

  const basic = Buffer.from(`${credentials.username}:${credentials.password ?? ''}`).toString('base64');
  const authentication: Record<HttpConfig['authType'], HeaderMap> = {
    none: {},
    bearer: { Authorization: `Bearer ${credentials.token}` },
    basic: { Authorization: `Basic ${basic}` },
    apiKey: { [config.apiKeyHeader]: credentials.apiKey ?? '' },
  };

  const entries = [own, config.headers, authentication[config.authType]].flatMap((headers) => Object.entries(headers));
  const headers = Object.fromEntries(new Map(entries.map((entry) => [entry[0].toLowerCase(), entry])).values());
  return { url, headers, secrets: [...Object.values(headers), credentials.password ?? ''] };
}
