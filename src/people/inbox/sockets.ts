import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { z } from 'zod';
import type { Authenticate } from '../../access/authenticate.ts';
import { findEndedSessions, isSameOrigin } from '../../access/sessions.ts';
import type { Caller } from '../../api/caller.ts';
import { BusError } from '../../base/errors.ts';
import { errorFields, type Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import { MAX_TIMER_MS } from '../../base/time.ts';
import type { Queryable } from '../../db/database.ts';
import type { Signals } from '../../db/signals.ts';
import { POLL_MS } from '../../db/signals.ts';
import type { Settings } from '../../settings.ts';
import { userKey } from '../directory/user.ts';
import { readPushes } from './pushes.ts';

const AUTH_DEADLINE_MS = 5_000;
const PING_INTERVAL_MS = 30_000;
const RECHECK_INTERVAL_MS = 15_000;
const MAX_UNSENT_BYTES = 2 ** 20;
const CLOSE = { unauthorized: 4401, tryLater: 1013, goingAway: 1001 };

/** A console that is signed in with a session cookie sends no token. */
const authMessage = z.object({ type: z.literal('auth'), token: z.string().nullish() });

/** This process's WebSockets, and the loop that forwards each user's pushes to them. */
export class Sockets {
  readonly #server = new WebSocketServer({
    noServer: true,
    maxPayload: 16 * 1024,
    verifyClient: ({ req }, answer) => answer(this.#acceptsOrigin(req), 403),
  });
  readonly #byUser = new Map<string, Set<WebSocket>>();
  readonly #bySession = new Map<Caller, WebSocket>();
  readonly #forwarding: Loop;
  /** The snapshot up to which pushes were forwarded. Undefined while nobody is connected, so that no query is made. */
  #snapshot: string | undefined;

  constructor(
    private readonly db: Queryable,
    signals: Signals,
    private readonly authenticate: Authenticate,
    private readonly settings: Pick<Settings, 'allowedOrigins' | 'publicUrl'>,
    private readonly log: Log,
  ) {
    this.#forwarding = new Loop('Forwarding pushes', POLL_MS, log, () => this.#forward());
    signals.on('pushes', () => this.#forwarding.wake());
  }

  start(): void {
    this.#forwarding.start();
  }

  async stop(): Promise<void> {
    this.#server.close();
    for (const socket of this.#server.clients) closeSocket(socket, CLOSE.goingAway, 'stopping');
    await this.#forwarding.stop();
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.#server.handleUpgrade(request, socket, head, (webSocket) => this.#awaitAuthMessage(webSocket, request));
  }

  /**
   * Until origins are listed, any page may connect with a token, as pages written for 0.2.0 do. That lends it nothing,
   * since a cookie is accepted only from the bus's own origin. A program that is not a browser sends no origin.
   */
  #acceptsOrigin({ headers }: IncomingMessage): boolean {
    const { allowedOrigins, publicUrl } = this.settings;
    if (allowedOrigins.length === 0 || headers.origin === undefined) return true;
    if (allowedOrigins.includes(headers.origin)) return true;
    return isSameOrigin(new Headers({ origin: headers.origin, host: headers.host ?? '' }), false, publicUrl);
  }

  #awaitAuthMessage(socket: WebSocket, request: IncomingMessage): void {
    const authTimer = closeAfter(socket, AUTH_DEADLINE_MS, 'no auth message');
    socket.on('error', () => socket.terminate());
    socket.once('message', async (data) => {
      try {
        if (await this.#admit(socket, request, String(data))) clearTimeout(authTimer);
        else closeSocket(socket, CLOSE.unauthorized, 'not a valid user token');
      } catch (error) {
        if (!(error instanceof BusError)) this.log.error(errorFields(error), 'A WebSocket could not be authenticated');
        // 4401 tells the client that its token is bad, so a failure of the bus must not use that code.
        const isRefusal = error instanceof BusError && error.status < 500;
        if (isRefusal) closeSocket(socket, CLOSE.unauthorized, 'not a valid user token');
        else closeSocket(socket, CLOSE.tryLater, 'try again');
      }
    });
  }

  /** Returns false if the first message is not an auth message, or if its token names no user. */
  async #admit(socket: WebSocket, request: IncomingMessage, firstMessage: string): Promise<boolean> {
    const auth = parseAuthMessage(firstMessage);
    if (!auth) return false;
    const headers = new Headers(request.headers as Record<string, string>);
    const caller = await this.authenticate(auth.token ?? undefined, headers, false);
    const { tenantId, userId, expiresAt } = caller;
    if (userId === undefined) return false;
    // The snapshot is taken before "ready" is sent, so that every push committed after "ready" is forwarded.
    const { snapshot } = await readPushes(this.db, undefined);
    if (socket.readyState !== socket.OPEN) return false;
    this.#snapshot ??= snapshot;

    const key = userKey({ tenantId, userId });
    const sockets = this.#byUser.get(key) ?? new Set();
    this.#byUser.set(key, sockets.add(socket));
    if (caller.session) this.#bySession.set(caller, socket);
    socket.once('close', () => {
      sockets.delete(socket);
      this.#bySession.delete(caller);
      if (sockets.size === 0) this.#byUser.delete(key);
    });
    if (expiresAt) {
      closeAfter(socket, Math.min(expiresAt.getTime() - Date.now(), MAX_TIMER_MS), 'the token has expired');
    }
    if (caller.sourceId) closeWhenRefused(socket, () => this.authenticate(auth.token ?? undefined, headers, false));
    startHeartbeat(socket);
    socket.send(JSON.stringify({ type: 'ready' }));
    return true;
  }

  async #forward(): Promise<void> {
    if (this.#byUser.size === 0) this.#snapshot = undefined;
    if (!this.#snapshot) return;
    const { snapshot, pushes } = await readPushes(this.db, this.#snapshot);
    await this.#closeEndedSessions();
    this.#snapshot = snapshot;
    for (const push of pushes) {
      for (const socket of this.#byUser.get(userKey(push)) ?? []) {
        if (socket.bufferedAmount > MAX_UNSENT_BYTES) socket.terminate();
        else if (socket.readyState === socket.OPEN) socket.send(push.message);
      }
    }
  }

  /** Runs after the pushes are read, so that a push made after a session ended never reaches that session's socket. */
  async #closeEndedSessions(): Promise<void> {
    if (this.#bySession.size === 0) return;
    for (const caller of await findEndedSessions(this.db, [...this.#bySession.keys()])) {
      const socket = this.#bySession.get(caller);
      if (socket) closeSocket(socket, CLOSE.unauthorized, 'the session has ended');
    }
  }
}

function parseAuthMessage(json: string): z.output<typeof authMessage> | undefined {
  try {
    return authMessage.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Closes with a code and a reason. A peer that does not answer within a second is disconnected. */
function closeSocket(socket: WebSocket, code: number, reason: string): void {
  socket.close(code, reason);
  setTimeout(() => socket.terminate(), 1_000).unref();
}

function closeAfter(socket: WebSocket, delayMs: number, reason: string): NodeJS.Timeout {
  const timer = setTimeout(() => closeSocket(socket, CLOSE.unauthorized, reason), delayMs);
  socket.once('close', () => clearTimeout(timer));
  return timer;
}

function closeWhenRefused(socket: WebSocket, authenticate: () => Promise<unknown>): void {
  const close = (error: unknown): void => {
    if (error instanceof BusError && error.status === 401) closeSocket(socket, CLOSE.unauthorized, 'signed out');
  };
  const timer = setInterval(() => authenticate().catch(close), RECHECK_INTERVAL_MS);
  socket.once('close', () => clearInterval(timer));
}

function startHeartbeat(socket: WebSocket): void {
  let answered = true;
  const timer = setInterval(() => {
    if (answered) socket.ping();
    else socket.terminate();
    answered = false;
  }, PING_INTERVAL_MS);
  socket.on('pong', () => {
    answered = true;
  });
  socket.once('close', () => clearInterval(timer));
}
