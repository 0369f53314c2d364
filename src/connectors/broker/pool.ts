// A pool of connections to one broker. Each carries one message at a time. So no message can affect another's outcome
// or wait in a client's buffer, and a send that times out is stopped by closing its connection.

import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext, TLSSocket } from 'node:tls';
import pLimit from 'p-limit';
import { countCpuTime } from '../../base/event-loop.ts';
import { withDeadline } from '../../base/time.ts';
import { hostnameOf, portOf } from '../../outbound/allow-list.ts';
import type { Guard } from '../../outbound/guard.ts';
import { SendError } from '../../outbound/outcome.ts';
import { buildTlsContext } from '../certificates.ts';

const MAX_CONNECTIONS = 16;
/** Shorter than a firewall's idle timeout. A message written to a silently dropped connection would be parked. */
const IDLE_MS = 30_000;
const CLOSE_TIMEOUT_MS = 1_000;

/** A broker's protocol on one socket. A session reports a fatal error by destroying the socket with that error. */
export interface Session {
  isExpired?(): boolean;
  /** Called when a send has run out of time, in place of destroying the socket. */
  abandon?(): void;
  closeGracefully?(): Promise<void>;
}

/** Every socket is opened here, never by a client library, so the guard checks every address. */
export type Dial = (server: URL) => Socket;

export function createBrokerDialer(guard: Guard, { tls, caCert }: { tls: boolean; caCert?: string | null }): Dial {
  const secureContext: SecureContext | false =
    tls && countCpuTime(() => buildTlsContext(caCert, {}) ?? createSecureContext());
  return (server) => {
    const hostname = hostnameOf(server);
    const options = guard.connectOptions(hostname, portOf(server));
    if (!secureContext) return connect(options);
    const servername = isIP(hostname) ? undefined : hostname;
    return connectTls({ ...options, secureContext, servername, rejectUnauthorized: true });
  };
}

interface Connection<OpenSession> {
  socket: Socket;
  session?: OpenSession;
  idleTimer?: NodeJS.Timeout;
}

export class Pool<OpenSession extends Session> {
  readonly #limit = pLimit(MAX_CONNECTIONS);
  readonly #all = new Set<Connection<OpenSession>>();
  readonly #idle = new Set<Connection<OpenSession>>();

  constructor(
    private readonly dial: () => Socket,
    private readonly signIn: (socket: Socket) => Promise<OpenSession>,
  ) {}

  get isEmpty(): boolean {
    return this.#all.size + this.#limit.activeCount + this.#limit.pendingCount === 0;
  }

  /** Runs `work` on a connection. If `work` rejects, the connection is closed. */
  use<Result>(signal: AbortSignal, work: (session: OpenSession) => Promise<Result>): Promise<Result> {
    return this.#limit(async () => {
      signal.throwIfAborted();
      const connection = this.#takeIdle() ?? this.#connect();
      const { socket } = connection;
      const abandon = (): unknown => (connection.session?.abandon ? connection.session.abandon() : socket.destroy());
      signal.addEventListener('abort', abandon);
      try {
        const result = await whileOpen(socket, async () => {
          connection.session ??= await this.#open(socket);
          return work(connection.session);
        });
        this.#keepIdle(connection);
        return result;
      } catch (error) {
        socket.destroy();
        throw error;
      } finally {
        signal.removeEventListener('abort', abandon);
      }
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#all].map((connection) => this.#end(connection)));
  }

  #connect(): Connection<OpenSession> {
    const connection: Connection<OpenSession> = { socket: this.dial().setNoDelay() };
    this.#all.add(connection);
    // An error matters only to the send in progress, which adds its own listener.
    connection.socket.on('error', () => {});
    connection.socket.once('close', () => {
      this.#removeIdle(connection);
      this.#all.delete(connection);
    });
    return connection;
  }

  async #open(socket: Socket): Promise<OpenSession> {
    await once(socket, socket instanceof TLSSocket ? 'secureConnect' : 'connect');
    return this.signIn(socket);
  }

  /** Takes the most recently used connection, so that the extra ones left by a burst can time out. */
  #takeIdle(): Connection<OpenSession> | undefined {
    for (const connection of [...this.#idle].reverse()) {
      this.#removeIdle(connection);
      if (connection.socket.writable && !connection.session?.isExpired?.()) return connection;
      connection.socket.destroy();
    }
    return undefined;
  }

  #keepIdle(connection: Connection<OpenSession>): void {
    if (connection.socket.destroyed) return;
    this.#idle.add(connection);
    connection.idleTimer = setTimeout(() => this.#end(connection), IDLE_MS).unref();
  }

  #removeIdle(connection: Connection<OpenSession>): void {
    clearTimeout(connection.idleTimer);
    this.#idle.delete(connection);
  }

  async #end(connection: Connection<OpenSession>): Promise<void> {
    this.#removeIdle(connection);
    await withDeadline(CLOSE_TIMEOUT_MS, () => connection.session?.closeGracefully?.()).catch(() => {});
    connection.socket.destroy();
  }
}

/** Rejects as soon as the socket fails or closes, even if the client library does not notice. */
function whileOpen<Result>(socket: Socket, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onClose = (): void => reject(new SendError('connection_closed', 'the broker closed the connection'));
    socket.on('error', reject).on('close', onClose);
    work()
      .finally(() => socket.off('error', reject).off('close', onClose))
      .then(resolve, reject);
  });
}
