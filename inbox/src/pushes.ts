// Keeps a WebSocket open, and says when the inbox may have changed.
import type { Client } from './client.ts';

const FIRST_RETRY_MS = 500;
const MAX_RETRY_MS = 30_000;

export class Pushes {
  #socket: WebSocket | undefined;
  #retryTimer: number | undefined;
  #failures = 0;

  /**
   * `onNews` is called at each push. It is also called at each connection, because missed pushes are not sent again, and
   * at each failure, which keeps the inbox current behind a proxy that passes no WebSockets.
   */
  constructor(
    private readonly client: Client,
    private readonly onNews: () => void,
  ) {}

  /** Replaces the socket, if there is one. */
  connect(): void {
    this.close();
    const socket = new WebSocket(this.client.urlOf('ws').href.replace(/^http/, 'ws'));
    this.#socket = socket;
    socket.onopen = () =>
      this.client.token().then(
        (token) => socket.readyState === socket.OPEN && socket.send(JSON.stringify({ type: 'auth', token })),
        () => socket.close(),
      );
    socket.onmessage = () => {
      this.#failures = 0;
      this.onNews();
    };
    socket.onclose = () => {
      // The delay is partly random, so that a company's browsers do not all return at once after a restart.
      const delayMs = Math.min(FIRST_RETRY_MS * 2 ** this.#failures, MAX_RETRY_MS) * (0.5 + Math.random() / 2);
      this.#retryTimer = window.setTimeout(() => this.connect(), delayMs);
      if (this.#failures++ > 0) this.onNews();
    };
  }

  close(): void {
    clearTimeout(this.#retryTimer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = undefined;
  }
}
