import type { Failure } from '../api/route.ts';
import type { BusError } from '../base/errors.ts';
import type { Locale } from '../base/text.ts';
import { stringifyExact } from '../json/raw.ts';

const CHUNK_BYTES = 64 * 1024;
const STALL_TIMEOUT_MS = 30_000;

const HEADERS_BY_STATUS: Record<number, Record<string, string>> = {
  401: { 'WWW-Authenticate': 'Bearer' },
  429: { 'Retry-After': '1' },
  503: { 'Retry-After': '1' },
};

export function readLocale(request: Request): Locale {
  return /^\s*zh/i.test(request.headers.get('accept-language') ?? '') ? 'zh-CN' : 'en';
}

/** `onSent` is called once the caller has taken the whole reply, has left, or has stopped reading. */
export function successResponse(data: unknown, onSent?: () => void): Response {
  const body = stringifyExact({ code: 0, message: 'ok', data });
  return jsonResponse(200, onSent ? streamInChunks(Buffer.from(body), onSent) : body);
}

function streamInChunks(bytes: Buffer, onSent: () => void): ReadableStream {
  let [rest, stallTimer]: [Buffer, NodeJS.Timeout?] = [bytes];
  function end(): void {
    clearTimeout(stallTimer);
    rest = Buffer.alloc(0);
    onSent();
  }
  return new ReadableStream({
    start(controller) {
      stallTimer = setTimeout(() => {
        controller.error(new Error('The caller has stopped reading'));
        end();
      }, STALL_TIMEOUT_MS).unref();
    },
    pull(controller) {
      stallTimer?.refresh();
      // The chunk is copied, so a chunk in the socket's queue does not keep the whole reply in memory.
      controller.enqueue(Buffer.from(rest.subarray(0, CHUNK_BYTES)));
      rest = rest.subarray(CHUNK_BYTES);
      if (rest.length > 0) return;
      controller.close();
      end();
    },
    cancel: end,
  });
}

export function failureResponse({ status, code, text, issues }: BusError, locale: Locale): Response {
  const body: Failure = { code: status, message: text[locale], data: null, error: code };
  if (issues.length > 0) body.issues = issues.map((issue) => ({ path: issue.path, message: issue.text[locale] }));
  return jsonResponse(status, stringifyExact(body), HEADERS_BY_STATUS[status]);
}

function jsonResponse(status: number, body: string | ReadableStream, headers: Record<string, string> = {}): Response {
  return new Response(body, {
    status,
    headers: {
      'Content-Type': 'application/json; charset=utf-8',
      'Cache-Control': 'no-store',
      'X-Content-Type-Options': 'nosniff',
      ...headers,
    },
  });
}
