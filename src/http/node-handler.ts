import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Hono } from 'hono';
import { BusError } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { failureResponse } from './responses.ts';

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
 * The app for `node:http`, and as middleware that passes on what is not its own.
 * In a process of our own, the global `Response` is replaced by one that builds no stream for a text.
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
