// An endpoint is what subscriptions and automations send to: a URL, or an address behind a connector.
import { BusError, invalidField, NeedsNewerRelease } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type HeaderMap, NOT_AN_HTTP_URL, parseHttpUrl } from '../outbound/fields.ts';
import type { HttpClient } from '../outbound/http.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { ConnectorRow } from './connector.ts';
import type { Destination, Target } from './destination.ts';
import type { Destinations } from './destinations.ts';
import { httpTarget } from './http/target.ts';
import { HAS_SCHEME } from './http/urls.ts';
import { typeOf } from './types.ts';

export interface Endpoint {
  /** Whose endpoint it is. */
  tenantId: string;
  url: string;
  connector?: ConnectorRow;
}

const NEEDS_CONNECTOR = text(
  'must be a complete http:// or https:// URL; a relative path needs a connector',
  '须为完整的 http:// 或 https:// 地址；相对路径需要配合连接器使用',
);

/** Where a request goes. Throws a 400 for `field` if it may not go there. */
export function resolveUrl({ tenantId, url: written, connector }: Endpoint, field = 'url'): URL {
  if (connector) {
    const { resolve } = typeOf(connector);
    if (!resolve) throw new NeedsNewerRelease(`how to post through ${connector.type}`);
    return resolve(connector.config, written, { field, isShared: connector.tenantId !== tenantId });
  }
  const url = parseHttpUrl(written);
  if (url) return url;
  throw invalidField(field, HAS_SCHEME.test(written) ? NOT_AN_HTTP_URL : NEEDS_CONNECTOR);
}

export class EndpointClient {
  constructor(
    private readonly http: HttpClient,
    private readonly destinations: Destinations,
  ) {}

  /** Checks the rules of saving again, against the connector as it is now. `headers` are the user's own. */
  open(endpoint: Endpoint, headers: HeaderMap, secrets: string[] = []): Target {
    const { connector: row, tenantId } = endpoint;
    let url: URL;
    try {
      url = resolveUrl(endpoint);
    } catch (error) {
      if (error instanceof NeedsNewerRelease || !(error instanceof BusError)) throw error;
      const refuse = async (): Promise<Outcome> => failure('permanent', 'invalid_url', `Not sent: ${error.message}`);
      return { send: refuse, probe: refuse };
    }
    if (!row) return httpTarget(this.http, { url, headers, secrets });

    const targets = new WeakMap<Destination, Target>();
    const use = async (work: (target: Target) => Promise<Outcome>): Promise<Outcome> => {
      const outcome = await this.destinations.useFor(tenantId, row, (destination) => {
        const target = targets.get(destination) ?? destination.target?.({ url, headers, secrets });
        if (!target) throw new NeedsNewerRelease(`how to post through ${row.type}`);
        targets.set(destination, target);
        return work(target);
      });
      // Once the server has been reached, the fault may be this tenant's path alone.
      if (row.tenantId !== tenantId) outcome.sparesConnector = outcome.blamesReceiver && outcome.kind !== 'notSent';
      return outcome;
    };
    return {
      send: (request) => use((target) => target.send({ ...request, timeoutMs: row.timeoutMs })),
      probe: () => use((target) => target.probe(row.timeoutMs)),
    };
  }
}
