import { NeedsNewerRelease } from '../../base/errors.ts';
import { countCpuTime } from '../../base/event-loop.ts';
import type { HeaderMap } from '../../outbound/fields.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { findReportedFailure } from '../../outbound/reported-failure.ts';
import { buildTlsContext, findEarliestExpiry } from '../certificates.ts';
import type { ConnectorType, Target, TargetSettings } from '../destination.ts';
import { createTokenWrapper } from './oauth2.ts';
import {
  AUTH_TYPES,
  checkHttpSettings,
  type HttpConfig,
  type HttpConnector,
  type HttpCredentials,
  httpSettings,
} from './settings.ts';
import { createHttpTarget, resolveUnderBaseUrl } from './target.ts';

export const httpConnector: ConnectorType<HttpConfig, HttpCredentials> = {
  name: 'http',
  label: 'HTTP',
  kind: 'http',
  settings: httpSettings,
  check: checkHttpSettings,
  addresses: ({ baseUrl, authType, tokenUrl }) => [
    { field: 'config.baseUrl', url: new URL(baseUrl) },
    ...(authType === 'oauth2' && tokenUrl ? [{ field: 'config.tokenUrl', url: new URL(tokenUrl) }] : []),
  ],
  certificateExpiry: ({ clientCert }) => (clientCert ? findEarliestExpiry(clientCert) : undefined),
  resolve: ({ baseUrl }, written, { isShared, field }) => resolveUnderBaseUrl(baseUrl, written, isShared, field),

  open(connector, sharedHttp) {
    const { config, credentials, timeoutMs } = connector;
    if (!Object.hasOwn(AUTH_TYPES, config.authType)) throw new NeedsNewerRelease(`the authType ${config.authType}`);
    const tls = countCpuTime(() => buildTlsContext(config.caCert, credentials));
    const http = tls ? sharedHttp.withTls(tls) : sharedHttp;
    const withToken = config.authType === 'oauth2' && createTokenWrapper(http, connector);

    function target(settings: TargetSettings): Target {
      const open = (token?: string): Target => createHttpTarget(http, addConnectorSettings(connector, settings, token));
      return withToken && !settings.userToken ? withToken(open, settings.sharedWith) : open();
    }
    const base = target({ url: new URL(config.baseUrl), headers: {}, secrets: [] });

    return {
      target,

      check: async () => judgeTest(await base.probe(timeoutMs)),

      sendMessage: ({ title, facts, link, data }, { operationKey, mayStart }) =>
        base.send({
          method: 'POST',
          headers: { 'Content-Type': 'application/json', 'X-Idempotency-Key': operationKey },
          body: JSON.stringify({ title, facts: Object.fromEntries(facts), link, ...data }),
          judgeExcerpt: findReportedFailure,
          timeoutMs,
          mayStart,
        }),

      close: tls && (() => http.close()),
    };
  },
};

/**
 * The test's HEAD fails only if the server fails or refuses the credentials. Many APIs have nothing at their base URL,
 * or no HEAD (501), so another answer passes. It keeps its error, because it proves only that a server is there.
 */
function judgeTest(outcome: Outcome): Outcome {
  const status = outcome.responseStatus ?? 500;
  const hasFailed = status === 401 || status === 403 || (status >= 500 && status !== 501);
  if (hasFailed || outcome.kind === 'delivered') return outcome;
  const errorMessage = `${outcome.errorMessage}. A server is there, but the base URL and the credentials may be wrong`;
  return { ...outcome, kind: 'delivered', errorMessage };
}

/** Adds the connector's query, headers and authentication to a target. They override the user's own. */
function addConnectorSettings(
  { config, credentials }: HttpConnector,
  settings: TargetSettings,
  token: string | undefined,
): TargetSettings {
  const url = new URL(settings.url);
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

  const own = settings.userToken ? { Authorization: `Bearer ${settings.userToken}` } : authentication[config.authType];
  const entries = [settings.headers, config.headers, own].flatMap((headers) => Object.entries(headers));
  const headers = Object.fromEntries(new Map(entries.map((entry) => [entry[0].toLowerCase(), entry])).values());
  return { url, headers, secrets: [...settings.secrets, credentials.password ?? ''] };
}
