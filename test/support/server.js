import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { buffer } from 'node:stream/consumers';
import { until } from './wait.js';

/**
 * A loopback HTTP server that records what it gets. `server.answer(request, response)` may return a status,
 * `{status, headers, body}`, or nothing if it deals with the response itself. HEADs go to `server.answerProbe`.
 */
export async function startServer(answer = () => 200, { port = 0, host = '127.0.0.1', ...options } = {}) {
  const server = { requests: [], probes: [], connections: 0, open: 0, mostOpen: 0, answer, answerProbe: () => 200 };
  // Otherwise, after a stall, the idle timer could close a socket that holds an unread request.
  options.keepAliveTimeout ??= 65_000;
  const http = (options.cert ? createTlsServer : createServer)(options, async (incoming, response) => {
    const raw = await buffer(incoming).catch(() => undefined);
    if (!raw) return;
    const { method, url, headers } = incoming;
    const request = {
      method,
      url,
      headers,
      raw,
      at: performance.now(),
      body: raw.toString(),
      get json() {
        return JSON.parse(this.body);
      },
    };
    const isProbe = method === 'HEAD';
    (isProbe ? server.probes : server.requests).push(request);
    if (!isProbe) {
      server.mostOpen = Math.max(server.mostOpen, ++server.open);
      response.once('close', () => server.open--);
    }
    const reply = await Promise.resolve((isProbe ? server.answerProbe : server.answer)(request, response)).catch(
      (error) => {
        // An answer may outlive its test, and with it the engine or database that it was asking.
        if (http.listening) throw error;
      },
    );
    if (reply === undefined) return;
    const { status = 200, headers: replyHeaders, body } = typeof reply === 'number' ? { status: reply } : reply;
    const isJson = typeof body === 'object' && !Buffer.isBuffer(body);
    response.writeHead(status, replyHeaders).end(isJson ? JSON.stringify(body) : body);
  });
  http.on('connection', () => server.connections++);
  await once(http.listen(port, host), 'listening');

  server.port = http.address().port;
  server.url = `http://${host}:${server.port}`;
  server.untilRequests = (count) => until(() => server.requests.length >= count && server.requests);
  server.eventIds = () => server.requests.map((request) => request.headers['x-zenith-event-id']);
  server.close = () => {
    http.closeAllConnections();
    return new Promise((resolve) => http.close(resolve));
  };
  return server;
}

/** An answer that never comes. */
export const hang = () => undefined;

export function reset(_request, response) {
  response.socket.resetAndDestroy();
}

/** Gives each answer once, and the last one from then on. */
export function inTurn(...answers) {
  return (request, response) => {
    const answer = answers.length > 1 ? answers.shift() : answers[0];
    return typeof answer === 'function' ? answer(request, response) : answer;
  };
}
