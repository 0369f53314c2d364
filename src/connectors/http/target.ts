// HTTP targets: which URLs a connector allows, and how requests are sent to one.
import { invalidField } from '../../base/errors.ts';
import { type Text, text } from '../../base/text.ts';
import { NOT_AN_HTTP_URL, parseHttpUrl } from '../../outbound/fields.ts';
import type { HttpClient } from '../../outbound/http.ts';
import { withTraceparent } from '../../outbound/traceparent.ts';
import { maskValues } from '../../secrets/mask.ts';
import type { Target, TargetSettings } from '../destination.ts';

export const HAS_SCHEME = /^[a-z][a-z\d+.-]*:/i;
/** Spellings of `..` that a URL parser leaves alone, but that some servers resolve. */
const HIDDEN_PARENT = /(^|\/|%2f|%5c)(\.|%2e){2}($|\/|;|%2f|%5c|%3b)/i;

/** Throws a 400 for `field` if the URL would send the connector's credentials outside its origin or base path. */
export function resolveUnderBaseUrl(baseUrl: string, written: string, isShared: boolean, field: string): URL {
  const refuse = (reason: Text): never => {
    throw invalidField(field, reason);
  };
  const base = new URL(baseUrl);
  const basePath = base.pathname.replace(/\/$/, '');
  const isAbsolute = HAS_SCHEME.test(written) || /^[/\\]{2}/.test(written);
  const joined = base.origin + basePath + (/^([/?]|$)/.test(written) ? '' : '/') + written;
  const url = parseHttpUrl(isAbsolute ? written : joined) ?? refuse(NOT_AN_HTTP_URL);

  if (url.origin !== base.origin) {
    refuse(text(`must have the connector's origin, ${base.origin}`, `须与连接器同源（${base.origin}）`));
  }
  const isUnderBase = `${url.pathname}/`.startsWith(`${basePath}/`) && !HIDDEN_PARENT.test(url.pathname);
  if (!isUnderBase && (!isAbsolute || isShared)) {
    refuse(text(`must stay under the connector's base path, ${basePath}/`, `须位于连接器的基础路径 ${basePath}/ 之下`));
  }
  return url;
}

export function createHttpTarget(http: HttpClient, { url, headers, secrets }: TargetSettings): Target {
  const post = http.open({ url, headers, secrets: [...Object.values(headers), ...secrets] });
  const masked = Object.keys(headers).length > 0 && maskValues(headers);
  return {
    async send(request) {
      const busHeaders = withTraceparent(request.headers, headers);
      const outcome = await post(busHeaders === request.headers ? request : { ...request, headers: busHeaders });
      outcome.requestHeaders = masked ? { ...masked, ...busHeaders } : busHeaders;
      return outcome;
    },
    probe: (timeoutMs) => post({ method: 'HEAD', timeoutMs }),
  };
}
