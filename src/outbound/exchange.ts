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
  return new Promise((resolve) => {
    let controller: Dispatcher.DispatchController | undefined;
    let head: Pick<Answer, 'status' | 'headers'> | undefined;
    let grace: NodeJS.Timeout | undefined;
    let ended = false;
    let size = 0;
    const chunks: Buffer[] = [];

    const end = (error?: Error): void => {
      if (ended) return;
      ended = true;
      clearTimeout(deadline);
      clearTimeout(grace);
      if (head) {
        const body = Buffer.concat(chunks, Math.min(size, request.maxBodyBytes));
        resolve({ answer: { status: head.status, headers: head.headers, body, complete: !error } });
      } else {
        resolve({ error: error ?? new Error('the answer had no status'), started: controller !== undefined });
      }
      if (error) controller?.abort(error);
    };
    const timeOut = (): void => end(new DeadlinePassed(request.timeoutMs));
    // Timers run before sockets are read. After a stall, let an answer that is already here be seen first.
    const deadline = setTimeout(() => setImmediate(timeOut), request.timeoutMs);

    const { origin, path, method, headers, body } = request;
    const handler: Dispatcher.DispatchHandler = {
      // Called when the connection is ready, just before writing. Until then nothing has left.
      onRequestStart(starting) {
        if (request.mayStart?.() === false) end(new LeaseLost());
        if (ended) starting.abort(new LeaseLost());
        else controller = starting;
      },
      onResponseStart(_controller, status, responseHeaders) {
        if (status < 200) return;
        head = { status, headers: responseHeaders };
        if (request.bodyGraceMs) grace = setTimeout(timeOut, request.bodyGraceMs);
      },
      onResponseData(_controller, chunk) {
        chunks.push(chunk);
        size += chunk.length;
        if (size > request.maxBodyBytes) end(new Error('the answer is too long'));
      },
      onResponseEnd: () => end(),
      onResponseError: (_controller, error) => end(error),
    };
    withoutInstrumentation(() =>
      dispatcher.dispatch({ origin, path, method, headers, body, idempotent: false }, handler),
    );
  });
}
