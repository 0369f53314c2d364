// An endpoint is a URL, perhaps behind an HTTP connector: what subscriptions and automations send to.
import { BusError, invalidField, NeedsNewerRelease } from '../../base/errors.ts';
import { type Text, text } from '../../base/text.ts';
import { hostOf, portOf } from '../../outbound/allow-list.ts';
import { type HeaderMap, NOT_AN_HTTP_URL, parseHttpUrl } from '../../outbound/fields.ts';
import type { Guard } from '../../outbound/guard.ts';
import type { HttpClient, Send } from '../../outbound/http.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import type { Cipher } from '../../secrets/cipher.ts';
import { maskValues } from '../../secrets/mask.ts';
import {
  type ConnectorRow,
  connectorNotShared,
  credentialsUnreadable,
  isUsableBy,
  openConnector,
} from '../connector.ts';
import { typeOf } from '../types.ts';
import { authorise, type HttpConnector } from './type.ts';

export interface Endpoint {
  /** Whose endpoint it is. */
  tenantId: string;
  url: string;
  connector?: ConnectorRow;
}

const HAS_SCHEME = /^[a-z][a-z\d+.-]*:/i;
/** Ways to write `..` that a URL parser leaves alone and some servers do not. */
const HIDDEN_PARENT = /(^|\/|%2f|%5c)(\.|%2e){2}($|\/|;|%2f|%5c|%3b)/i;

/** The URL that a request goes to. Throws a 400 for `field` if it would take credentials where they do not belong. */
export function resolveUrl({ tenantId, url: written, connector }: Endpoint, field = 'url'): URL {
  const refuse = (why: Text): never => {
    throw invalidField(field, why);
  };
  if (!connector) return parseHttpUrl(written) ?? refuse(HAS_SCHEME.test(written) ? NOT_AN_HTTP_URL : NEEDS_CONNECTOR);

  const base = new URL(String(connector.config.baseUrl));
  const basePath = base.pathname.replace(/\/$/, '');
  const isAbsolute = HAS_SCHEME.test(written) || /^[/\\]{2}/.test(written);
  const joined = base.origin + basePath + (/^([/?]|$)/.test(written) ? '' : '/') + written;
  const url = parseHttpUrl(isAbsolute ? written : joined) ?? refuse(NOT_AN_HTTP_URL);

  if (url.origin !== base.origin) {
    refuse(text(`must have the connector's origin, ${base.origin}`, `须与连接器同源（${base.origin}）`));
  }
  const isUnderBase = `${url.pathname}/`.startsWith(`${basePath}/`) && !HIDDEN_PARENT.test(url.pathname);
  if (!isUnderBase && (!isAbsolute || connector.tenantId !== tenantId)) {
    refuse(text(`must stay under the connector's base path, ${basePath}/`, `须位于连接器的基础路径 ${basePath}/ 之下`));
  }
  return url;
}

const NEEDS_CONNECTOR = text(
  'must be a complete http:// or https:// URL; a relative path needs a connector',
  '须为完整的 http:// 或 https:// 地址；相对路径需要配合连接器使用',
);

export function checkAddress(guard: Guard, field: string, url: URL): Promise<Text[]> {
  return guard.checkOnSave(field, hostOf(url), portOf(url));
}

export class EndpointClient {
  constructor(
    readonly http: HttpClient,
    private readonly cipher: Cipher,
  ) {}

  /**
   * Checks the rules of saving again, against the connector as it is now, and gives the function that sends.
   * `customHeaders` are the user's own, which are secret. A request's headers are the bus's, and are kept in the record.
   */
  open(endpoint: Endpoint, customHeaders: HeaderMap, secrets: string[] = []): Send {
    const { connector: row, tenantId } = endpoint;
    const refuse =
      (outcome: Outcome): Send =>
      async () => ({ ...outcome });
    if (row && typeOf(row).channel !== 'http') throw new NeedsNewerRelease(`how to post through ${row.type}`);
    const connector = row && (openConnector(row, this.cipher) as HttpConnector | undefined);
    if (row?.status === 'disabled') {
      return refuse(failure('released', 'connector_disabled', 'Not sent: the connector is disabled'));
    }
    if (row && !connector) return refuse(credentialsUnreadable());
    if (row && !isUsableBy(row, tenantId)) return refuse(connectorNotShared());

    let url: URL;
    try {
      url = resolveUrl(endpoint);
    } catch (error) {
      if (error instanceof BusError) return refuse(failure('permanent', 'invalid_url', `Not sent: ${error.message}`));
      throw error;
    }
    const target = connector
      ? authorise(connector, url, customHeaders)
      : { url, headers: customHeaders, secrets: Object.values(customHeaders) };
    const send = this.http.open({ ...target, secrets: [...target.secrets, ...secrets] });
    const masked = Object.keys(target.headers).length > 0 && maskValues(target.headers);

    return async (request) => {
      const outcome = await send(connector ? { ...request, timeoutMs: connector.timeoutMs } : request);
      outcome.requestHeaders = masked ? { ...masked, ...request.headers } : request.headers;
      if (row && row.tenantId !== tenantId) {
        // A shared connector lends the platform's credentials, not the right to read what they unlock.
        outcome.responseBody = undefined;
        // Once the server has been reached, the fault may be this tenant's path alone.
        outcome.sparesConnector = outcome.blamesReceiver && outcome.kind !== 'notSent';
      }
      return outcome;
    };
  }
}
