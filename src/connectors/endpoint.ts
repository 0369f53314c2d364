// An endpoint is what subscriptions and automations send to: a URL, or an address behind a connector.

import { BusError, invalidField, NeedsNewerRelease } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type HeaderMap, NOT_AN_HTTP_URL, parseHttpUrl } from '../outbound/fields.ts';
import type { HttpClient } from '../outbound/http.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { ConnectorRow } from './connector.ts';
import type { Destination, Target } from './destination.ts';
import type { Destinations } from './destinations.ts';
import { createHttpTarget, HAS_SCHEME } from './http/target.ts';
import type { ConnectorTypes } from './types.ts';

export interface Endpoint {
  /** The tenant that owns the endpoint. */
  tenantId: string;
  url: string;
  connector?: ConnectorRow;
  userToken?: string;
}

const NEEDS_CONNECTOR = text(
  'must be a complete http:// or https:// URL; a relative path needs a connector',
  '须为完整的 http:// 或 https:// 地址；相对路径需要配合连接器使用',
);

/** Returns the full URL of a request, or throws a 400 for `field` if that URL is not allowed. */
export function resolveUrl(types: ConnectorTypes, { tenantId, url: written, connector }: Endpoint, field = 'url'): URL {
  if (connector) {
    const { resolve } = types.of(connector);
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

  /** Validates the URL again, because the connector may have changed since it was saved. `headers` are the user's. */
  open(endpoint: Endpoint, headers: HeaderMap, secrets: string[] = []): Target {
    const { connector: row, tenantId, userToken } = endpoint;
    let url: URL;
    try {
      url = resolveUrl(this.destinations.types, endpoint);
    } catch (error) {
      if (error instanceof NeedsNewerRelease || !(error instanceof BusError)) throw error;
      const refuse = async (): Promise<Outcome> => failure('permanent', 'invalid_url', `Not sent: ${error.message}`);
      return { send: refuse, probe: refuse };
    }
    if (!row) return createHttpTarget(this.http, { url, headers, secrets });

    const sharedWith = row.tenantId === tenantId ? undefined : tenantId;
    const targets = new WeakMap<Destination, Target>();
    const use = async (work: (target: Target) => Promise<Outcome>): Promise<Outcome> => {
      const outcome = await this.destinations.useFor(tenantId, row, (destination) => {
        const target =
          targets.get(destination) ?? destination.target?.({ url, headers, secrets, sharedWith, userToken });
        if (!target) throw new NeedsNewerRelease(`how to post through ${row.type}`);
        targets.set(destination, target);
        return work(target);
      });
      // If the server was reached, only this tenant's path may be at fault, so it does not count against the connector.
      if (sharedWith !== undefined) outcome.sparesParent = !['delivered', 'notSent'].includes(outcome.kind);
      return outcome;
    };
    return {
      send: (request) => use((target) => target.send({ ...request, timeoutMs: row.timeoutMs })),
      probe: () => use((target) => target.probe(row.timeoutMs)),
    };
  }
}
