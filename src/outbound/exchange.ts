import type { Dispatcher } from 'undici';
import { DeadlinePassed } from '../base/time.ts';
import { LeaseLost } from './outcome.ts';
import { withoutInstrumentation } from './traceparent.ts';

export interface ExchangeRequest {
  origin: string;
  path: string;
  method: string;
  /** Names and values in turn. */
  headers: string[];
  body?: string | Buffer;
  /** For the whole exchange, from looking up the name to the last byte. */
  timeoutMs: number;
  maxBodyBytes: number;
  /** How long to go on reading once the status is known, if less than the deadline. */
  bodyGraceMs?: number;
  /** Asked at the last moment before the first byte is written. */
  mayStart?(): boolean;
}

export interface Answer {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Buffer;
  /** False when the body was cut by the limit, the deadline or the connection. */
  complete: boolean;
}

export type Exchange = { answer: Answer } | { error: Error; started: boolean };

/** One request and as much of its answer as is allowed. It never throws, re-sends or follows a redirect. */
export function exchange(dispatcher: Dispatcher, request: ExchangeRequest): Promise<Exchange> {
  const { origin, path, method, headers, body } = request;
  return new Promise((resolve) => {
    const handler = new Handler(request, resolve);
    withoutInstrumentation(() =>
      dispatcher.dispatch({ origin, path, method, headers, body, idempotent: false }, handler),
    );
  });
}

/** A class, because closures for each request would be a tenth of all that a delivery allocates. */
class Handler implements Dispatcher.DispatchHandler {
  #controller: Dispatcher.DispatchController | undefined;
  #head: Pick<Answer, 'status' | 'headers'> | undefined;
  #grace: NodeJS.Timeout | undefined;
  #ended = false;
  #size = 0;
  readonly #chunks: Buffer[] = [];
  readonly #deadline: NodeJS.Timeout;
  readonly #timeOut = (): void => this.#end(new DeadlinePassed(this.request.timeoutMs));

  constructor(
    private readonly request: ExchangeRequest,
    private readonly resolve: (result: Exchange) => void,
  ) {
    this.#deadline = this.#timeOutIn(request.timeoutMs);
  }

  /** Timers run before sockets are read. After a stall, this lets an answer that is already here be seen first. */
  #timeOutIn(ms: number): NodeJS.Timeout {
    return setTimeout(() => setImmediate(this.#timeOut), ms);
  }

  /** Called when the connection is ready, just before writing. Until then nothing has left. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.request.mayStart?.() === false) this.#end(new LeaseLost());
    if (this.#ended) controller.abort(new LeaseLost());
    else this.#controller = controller;
  }

  onResponseStart(_controller: unknown, status: number, headers: Answer['headers']): void {
    if (status < 200) return;
    this.#head = { status, headers };
    if (this.request.bodyGraceMs) this.#grace = this.#timeOutIn(this.request.bodyGraceMs);
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    this.#chunks.push(chunk);
    this.#size += chunk.length;
    if (this.#size > this.request.maxBodyBytes) this.#end(new Error('the answer is too long'));
  }

  onResponseEnd(): void {
    this.#end();
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.#end(error);
  }

  #end(error?: Error): void {
    if (this.#ended) return;
    this.#ended = true;
    clearTimeout(this.#deadline);
    clearTimeout(this.#grace);
    if (this.#head) {
      const { status, headers } = this.#head;
      const body = Buffer.concat(this.#chunks, Math.min(this.#size, this.request.maxBodyBytes));
      this.resolve({ answer: { status, headers, body, complete: !error } });
    } else {
      this.resolve({ error: error ?? new Error('the answer had no status'), started: this.#controller !== undefined });
    }
    if (error) this.#controller?.abort(error);
  }
}
