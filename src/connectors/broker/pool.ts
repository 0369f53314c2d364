// The connections to one broker. Each carries one message at a time, so that no message can spoil another's outcome,
// none waits in a client's buffer, and one that runs out of time is stopped by ending its connection.

import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, createSecureContext, type SecureContext, TLSSocket } from 'node:tls';
import pLimit from 'p-limit';
import { withDeadline } from '../../base/deadline.ts';
import { timed } from '../../base/event-loop.ts';
import { hostOf, portOf } from '../../outbound/allow-list.ts';
import type { Guard } from '../../outbound/guard.ts';
import { SendError } from '../../outbound/outcome.ts';
import { tlsOf } from '../certificates.ts';
import type { BrokerConfig } from './settings.ts';

const MAX_CONNECTIONS = 16;
/** Less than a firewall takes to forget a connection. A message written to a forgotten one would be parked. */
const IDLE_MS = 30_000;
const GOODBYE_MS = 1_000;

/** What a broker's client has made of a socket. It reports a fatal error by destroying the socket with it. */
export interface Session {
  isExpired?(): boolean;
  /** Called when a send has run out of time, in place of destroying the socket. */
  abandon?(): void;
  sayGoodbye?(): Promise<void>;
}

/** Every socket is opened here and none by a client, so the guard sees every address. */
export type Dial = (server: URL) => Socket;

export function brokerDialler(guard: Guard, { tls, caCert }: BrokerConfig): Dial {
  const secureContext: SecureContext | false = tls && timed(() => tlsOf(caCert, {}) ?? createSecureContext());
  return (server) => {
    const host = hostOf(server);
    const options = guard.connectOptions(host, portOf(server));
    if (!secureContext) return connect(options);
    const servername = isIP(host) ? undefined : host;
    return connectTls({ ...options, secureContext, servername, rejectUnauthorized: true });
  };
}

interface Connection<Open> {
  socket: Socket;
  session?: Open;
  idleTimer?: NodeJS.Timeout;
}

export class Pool<Open extends Session> {
  readonly #limit = pLimit(MAX_CONNECTIONS);
  readonly #all = new Set<Connection<Open>>();
  readonly #idle = new Set<Connection<Open>>();

  constructor(
    private readonly dial: () => Socket,
    private readonly signIn: (socket: Socket) => Promise<Open>,
  ) {}

  get isEmpty(): boolean {
    return this.#all.size + this.#limit.activeCount + this.#limit.pendingCount === 0;
  }

  /** Lends a connection. If `work` rejects, the connection ends. */
  use<Result>(signal: AbortSignal, work: (session: Open) => Promise<Result>): Promise<Result> {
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

  #connect(): Connection<Open> {
    const connection: Connection<Open> = { socket: this.dial().setNoDelay() };
    this.#all.add(connection);
    // An error matters only to the send that is under way, which listens for itself.
    connection.socket.on('error', () => {});
    connection.socket.once('close', () => {
      this.#removeIdle(connection);
      this.#all.delete(connection);
    });
    return connection;
  }

  async #open(socket: Socket): Promise<Open> {
    await once(socket, socket instanceof TLSSocket ? 'secureConnect' : 'connect');
    return this.signIn(socket);
  }

  /** The one that was used last, so that those which a burst has left over can end. */
  #takeIdle(): Connection<Open> | undefined {
    for (const connection of [...this.#idle].reverse()) {
      this.#removeIdle(connection);
      if (connection.socket.writable && !connection.session?.isExpired?.()) return connection;
      connection.socket.destroy();
    }
    return undefined;
  }

  #keepIdle(connection: Connection<Open>): void {
    if (connection.socket.destroyed) return;
    this.#idle.add(connection);
    connection.idleTimer = setTimeout(() => this.#end(connection), IDLE_MS).unref();
  }

  #removeIdle(connection: Connection<Open>): void {
    clearTimeout(connection.idleTimer);
    this.#idle.delete(connection);
  }

  async #end(connection: Connection<Open>): Promise<void> {
    this.#removeIdle(connection);
    await withDeadline(GOODBYE_MS, () => connection.session?.sayGoodbye?.()).catch(() => {});
    connection.socket.destroy();
  }
}

/** Rejects as soon as the socket fails or closes, whatever the client makes of that. */
function whileOpen<Result>(socket: Socket, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onClose = (): void => reject(new SendError('connection_closed', 'the broker closed the connection'));
    socket.on('error', reject).on('close', onClose);
    work()
      .finally(() => socket.off('error', reject).off('close', onClose))
      .then(resolve, reject);
  });
}
