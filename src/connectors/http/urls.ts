// Where a request through an HTTP connector may go.
import { invalidField } from '../../base/errors.ts';
import { type Text, text } from '../../base/text.ts';
import { NOT_AN_HTTP_URL, parseHttpUrl } from '../../outbound/fields.ts';

export const HAS_SCHEME = /^[a-z][a-z\d+.-]*:/i;
/** Ways to write `..` that a URL parser leaves alone and some servers do not. */
const HIDDEN_PARENT = /(^|\/|%2f|%5c)(\.|%2e){2}($|\/|;|%2f|%5c|%3b)/i;

/** Throws a 400 for `field` if the URL would take the connector's credentials where they do not belong. */
export function resolveUnder(baseUrl: string, written: string, isShared: boolean, field: string): URL {
  const refuse = (why: Text): never => {
    throw invalidField(field, why);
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
