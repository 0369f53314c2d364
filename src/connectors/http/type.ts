import { NeedsNewerRelease } from '../../base/errors.ts';
import { timed } from '../../base/event-loop.ts';
import type { HeaderMap } from '../../outbound/fields.ts';
import { tlsOf } from '../certificates.ts';
import type { ConnectorType, Target, TargetSettings } from '../destination.ts';
import { oauth2 } from './oauth2.ts';
import { type HttpConfig, type HttpConnector, type HttpCredentials, httpSettings, NEEDED } from './settings.ts';
import { httpTarget } from './target.ts';
import { resolveUnder } from './urls.ts';

export const httpConnector: ConnectorType<HttpConfig, HttpCredentials> = {
  channel: 'http',
  settings: httpSettings,
  addresses: ({ baseUrl, authType, tokenUrl }) => [
    { field: 'config.baseUrl', url: new URL(baseUrl) },
    ...(authType === 'oauth2' && tokenUrl ? [{ field: 'config.tokenUrl', url: new URL(tokenUrl) }] : []),
  ],
  resolve: ({ baseUrl }, written, { isShared, field }) => resolveUnder(baseUrl, written, isShared, field),

  open(connector, common) {
    const { config, credentials, timeoutMs } = connector;
    if (!Object.hasOwn(NEEDED, config.authType)) throw new NeedsNewerRelease(`the authType ${config.authType}`);
    const tls = timed(() => tlsOf(config.caCert, credentials));
    const http = tls ? common.withTls(tls) : common;
    const withToken = config.authType === 'oauth2' && oauth2(http, connector);

    function target(own: TargetSettings): Target {
      const open = (token?: string): Target => httpTarget(http, authorise(connector, own, token));
      return withToken ? withToken(open) : open();
    }
    const base = target({ url: new URL(config.baseUrl), headers: {}, secrets: [] });

    return {
      target,

      /** A HEAD of the base URL, which changes nothing. It passes unless the server fails or refuses the credentials. */
      async check() {
        const outcome = await base.probe(timeoutMs);
        const status = outcome.responseStatus ?? 500;
        const passed = status === 501 || (status < 500 && status !== 401 && status !== 403);
        return passed ? { ...outcome, kind: 'delivered', errorCode: undefined, errorMessage: undefined } : outcome;
      },

      tell: ({ title, facts, link, data }, { operationKey, mayStart }) =>
        base.send({
          method: 'POST',
          headers: { 'Content-Type': 'application/json', 'X-Idempotency-Key': operationKey },
          body: JSON.stringify({ title, facts: Object.fromEntries(facts), link, ...data }),
          timeoutMs,
          mayStart,
        }),

      close: tls && (() => http.close()),
    };
  },
};

/** Adds the connector's query, headers and authentication to a target. They win over the user's own. */
function authorise(
  { config, credentials }: HttpConnector,
  own: TargetSettings,
  token: string | undefined,
): TargetSettings {
  const url = new URL(own.url);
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
    oauth2: { Authorization: `Bearer ${token}` },
  };

  const entries = [own.headers, config.headers, authentication[config.authType]].flatMap((headers) =>
    Object.entries(headers),
  );
  const headers = Object.fromEntries(new Map(entries.map((entry) => [entry[0].toLowerCase(), entry])).values());
  return { url, headers, secrets: [...own.secrets, credentials.password ?? ''] };
}
