import type { Context } from 'hono';
import type { Authenticate } from '../access/authenticate.ts';
import { type Caller, checkAccess, NO_TENANT } from '../api/caller.ts';
import type { Route } from '../api/route.ts';
import { validate } from '../api/validate.ts';
import { type Budget, runOrRefuse, type ShrinkTo } from '../base/budget.ts';
import { LARGE_BYTES, nextSlice } from '../base/event-loop.ts';
import { text } from '../base/text.ts';
import { parseExact } from '../json/parse.ts';
import { decodeBody, MAX_BODY_BYTES, NO_BODY, openBody, readQuery } from './request.ts';
import { readLocale, successResponse } from './responses.ts';

const ANONYMOUS: Caller = { name: 'anonymous', platform: false, tenantId: NO_TENANT, permissions: [] };

/** The budget that a request takes besides its body. A tenant can so have about 200 in progress, or 6,000 publishes. */
const REQUEST_BYTES = 128 * 1024;
const PUBLISH_BYTES = 4 * 1024;
const WAITING_BYTES = 4 * 1024;
const TOO_MANY_REQUESTS = text(
  'Too much is being sent at once, and none of this request was read. Send it again shortly.',
  '同时提交的请求过多，本次请求未被处理，请稍后重试。',
);

export interface RouteDeps {
  authenticate: Authenticate;
  requests: Budget;
}

/** Checks access first, so the body of an unauthorised request is never read. */
export async function serveRoute(
  route: Route,
  { req }: Context,
  { authenticate, requests }: RouteDeps,
): Promise<Response> {
  const token = /^Bearer\s+(\S+)\s*$/i.exec(req.header('authorization') ?? '')?.[1];
  const caller =
    route.access === 'public' ? ANONYMOUS : await authenticate(token, req.raw.headers, route.method === 'GET');
  checkAccess(caller, route.access);

  const params = route.params ? validate(route.params, req.param()) : {};
  const query = readQuery(route, req.query());
  const pending =
    route.body || route.rawBodyBytes ? await openBody(req.raw, route.rawBodyBytes ?? MAX_BODY_BYTES) : NO_BODY;

  // A tenant's publishes do not wait for its other requests, which may be waiting on the network.
  const kind = route.access === 'workflow:event:publish' ? 'publish' : caller === ANONYMOUS ? 'public' : 'manage';
  // A body that is parsed here takes about eight times its size in memory.
  const estimateBytes = (bodyBytes: number): number =>
    (kind === 'publish' ? PUBLISH_BYTES : REQUEST_BYTES) + (route.rawBodyBytes ? 1 : 8) * bodyBytes;

  async function handleRequest(shrinkTo: ShrinkTo): Promise<Response> {
    const { source, bytes } = await pending.read().then((read) => {
      shrinkTo(estimateBytes(read.length));
      return route.consumes ? { source: '', bytes: read } : { source: decodeBody(read), bytes: new Uint8Array() };
    });
    const isParsed = route.body && !route.rawBodyBytes;
    if (isParsed && source.length > LARGE_BYTES) await nextSlice(caller.tenantId);
    const body = isParsed && route.body && validate(route.body, source.trim() ? parseExact(source) : {});
    function beginWait(): AbortSignal {
      shrinkTo(WAITING_BYTES);
      return req.raw.signal;
    }
    let onSent: (() => void) | undefined;
    const untilSent = (): Promise<void> =>
      new Promise((resolve) => {
        onSent = resolve;
      });
    const replyHeaders: [string, string][] = [];
    try {
      const input = {
        caller,
        locale: readLocale(req.raw),
        params,
        query,
        body,
        source,
        bytes,
        request: req.raw,
        beginWait,
        untilSent,
        addReplyHeader: (name: string, value: string) => void replyHeaders.push([name, value]),
      };
      const result = await route.handle(input);
      if (result instanceof Response) return result;
      const response = successResponse(route.reply.parse(result), onSent);
      const { version } = (result ?? {}) as { version?: unknown };
      if (typeof version === 'string') response.headers.set('ETag', `"${version}"`);
      for (const [name, value] of replyHeaders) response.headers.append(name, value);
      return response;
    } catch (error) {
      onSent?.();
      throw error;
    }
  }
  const bytes = estimateBytes(pending.bytes);
  const holder = requests.bySize(`${kind} ${caller.tenantId}`, bytes);
  return runOrRefuse(requests, holder, bytes, handleRequest, TOO_MANY_REQUESTS);
}
