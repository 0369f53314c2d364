import type { Failure } from '../api/envelope.ts';
import type { BusError } from '../base/errors.ts';
import type { Locale } from '../base/text.ts';
import { stringifyExact } from '../json/raw.ts';

const HEADERS_OF_STATUS: Record<number, Record<string, string>> = {
  401: { 'WWW-Authenticate': 'Bearer' },
  429: { 'Retry-After': '1' },
  503: { 'Retry-After': '1' },
};

export function localeOf(request: Request): Locale {
  return /^\s*zh/i.test(request.headers.get('accept-language') ?? '') ? 'zh-CN' : 'en';
}

export function successResponse(data: unknown): Response {
  return json(200, { code: 0, message: 'ok', data });
}

export function failureResponse({ status, code, text, issues }: BusError, locale: Locale): Response {
  const body: Failure = { code: status, message: text[locale], data: null, error: code };
  if (issues.length > 0) body.issues = issues.map((issue) => ({ path: issue.path, message: issue.text[locale] }));
  return json(status, body, HEADERS_OF_STATUS[status]);
}

function json(status: number, body: unknown, headers: Record<string, string> = {}): Response {
  return new Response(stringifyExact(body), {
    status,
    headers: {
      'Content-Type': 'application/json; charset=utf-8',
      'Cache-Control': 'no-store',
      'X-Content-Type-Options': 'nosniff',
      ...headers,
    },
  });
}
