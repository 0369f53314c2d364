import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { openApiDocument } from '../api/openapi.ts';
import type { Route } from '../api/route.ts';
import { BusError, busy, notFound } from '../base/errors.ts';
import { errorFields, type Log } from '../base/log.ts';
import { text } from '../base/text.ts';
import { metLock, timedOut } from '../db/errors.ts';
import { DELIVERY_WEBHOOKS } from '../subscriptions/webhooks.ts';
import { serveConsole } from './console.ts';
import { serveInbox } from './inbox.ts';
import { openToOrigins } from './origins.ts';
import { failureResponse, readLocale, successResponse } from './responses.ts';
import { type RouteDeps, serveRoute } from './serve-route.ts';

interface AppDeps extends RouteDeps {
  routes: Route[];
  /** False for a process with the role `worker`. */
  servesApi: boolean;
  allowedOrigins: string[];

  /** Throws a 503 when this process cannot do its work. */
  checkReady(): Promise<void>;
  log: Log;
}

export function createApp({ routes, servesApi, allowedOrigins, checkReady, log, ...deps }: AppDeps): Hono {
  const app = new Hono({ strict: false });

  app.get('/healthz', () => successResponse({ status: 'alive' }));
  app.get('/readyz', () => checkReady().then(() => successResponse({ status: 'ready' })));
  if (servesApi) {
    // The document is built once, since anybody may ask for it without credentials.
    let document: string | undefined;
    app.get('/api/openapi.json', (context) => {
      document ??= JSON.stringify(openApiDocument(routes, DELIVERY_WEBHOOKS));
      return context.body(document, 200, { 'Content-Type': 'application/json' });
    });
    serveConsole(app);
    serveInbox(app, allowedOrigins);
  }

  // The first match wins, so /deliveries/replay must come before /{id}/replay.
  for (const route of routes.toSorted((a, b) => firstParameterIndex(b) - firstParameterIndex(a))) {
    const path = route.path.replace(/\{(\w+)\}/g, ':$1');
    if (path.startsWith('/api/me/')) openToOrigins(app, allowedOrigins, route.method, path);
    app.on(route.method, path, (context) => serveRoute(route, context, deps));
  }

  app.notFound(({ req }) => failureResponse(notFound(text('route', '接口')), readLocale(req.raw)));
  app.onError((error, { req }) => {
    if (error instanceof BusError) return failureResponse(error, readLocale(req.raw));
    if (metLock(error) || timedOut(error)) {
      log.warn({ method: req.method, path: req.path, ...errorFields(error) }, 'A request was too slow');
      const message = text('The database is busy. Try again shortly.', '数据库繁忙，请稍后重试。');
      return failureResponse(busy(503, message), readLocale(req.raw));
    }
    log.error({ method: req.method, path: req.path, ...errorFields(error) }, 'A request failed');
    const message = text(
      'Something went wrong on the server. Its log has the cause.',
      '服务器内部错误，详情见服务日志。',
    );
    return failureResponse(new BusError(500, 'internal_error', message), readLocale(req.raw));
  });
  return app;
}

function firstParameterIndex({ path }: Route): number {
  return path.includes('{') ? path.indexOf('{') : Number.MAX_SAFE_INTEGER;
}

export type NodeHandler = (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;

// Serialising a parsed body again would change its numbers, so this is refused and not worked around.
const BODY_ALREADY_READ = new BusError(
  500,
  'body_already_read',
  text(
    'Mount the bus before any body parser, such as express.json().',
    '请将 bus 挂载在 express.json() 等请求体解析器之前。',
  ),
);

/**
 * Adapts the app to `node:http`. As middleware, it passes requests that match no route to `next`. With `ownsProcess`,
 * the global `Response` is replaced by a faster one that builds no stream for a text body.
 */
export function nodeHandler(app: Hono, ownsProcess = false): NodeHandler {
  const options = { overrideGlobalObjects: ownsProcess };
  const serve = getRequestListener((request) => app.fetch(request), options);
  const refuse = getRequestListener(() => failureResponse(BODY_ALREADY_READ, 'en'), options);

  return (request, response, next) => {
    if (next) {
      const path = (request.url ?? '/').replace(/\?.*/, '').replace(/(.)\/$/, '$1');
      const [matches] = app.router.match(request.method === 'HEAD' ? 'GET' : (request.method ?? 'GET'), path);
      if (matches.length === 0) return next();
    }
    void (request.readableDidRead ? refuse : serve)(request, response);
  };
}
