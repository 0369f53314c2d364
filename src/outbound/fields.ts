// Schemas for the parts of an outbound request that users configure.
import { z } from 'zod';
import { storedText } from '../api/fields.ts';
import { addIssue, issueMessage } from '../api/validate.ts';
import { text } from '../base/text.ts';

export const MAX_URL_LENGTH = 2048;
const MAX_HEADERS = 32;

/** An absolute http(s) URL with no credentials in it, or undefined. */
export function parseHttpUrl(written: string): URL | undefined {
  const url = /^https?:\/\//i.test(written) ? URL.parse(written) : null;
  if (!url || url.username || url.password) return undefined;
  url.hash = '';
  return url;
}

export const NOT_AN_HTTP_URL = text(
  'must be a complete http:// or https:// URL, without a user name or password',
  '须为完整的 http:// 或 https:// 地址，且不能包含用户名或密码',
);

export const httpUrl = storedText(MAX_URL_LENGTH).transform(
  (written, context) => parseHttpUrl(written)?.href ?? addIssue(context, NOT_AN_HTTP_URL),
);

/** Those that the bus sets, and those that belong to one connection. */
const RESERVED_HEADERS = [
  /^(x-zenith-.*|x-idempotency-key|webhook-(id|timestamp|signature)|content-(type|length|encoding))$/i,
  /^(host|expect|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/i,
];

export const headerName = z
  .string()
  .trim()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,128}$/)
  .refine(
    (name) => !RESERVED_HEADERS.some((reserved) => reserved.test(name)),
    issueMessage('is set by the bus and cannot be changed', '由系统设置，不能自定义'),
  );

export const headerValue = z
  .string()
  .trim()
  .max(4096, { abort: true })
  .refine(
    (value) => /^[\t -~]*$/.test(value),
    issueMessage(
      'HTTP can carry only ASCII here; percent-encode other characters',
      '此处只能使用 ASCII 字符，其他字符请先做百分号编码',
    ),
  );

export const headerMap = z
  .record(headerName, headerValue)
  .refine(
    (headers) => Object.keys(headers).length <= MAX_HEADERS,
    issueMessage(`at most ${MAX_HEADERS} headers`, `最多 ${MAX_HEADERS} 个请求头`),
  )
  .refine(
    (headers) => new Set(Object.keys(headers).map((name) => name.toLowerCase())).size === Object.keys(headers).length,
    issueMessage('two headers differ only in case; keep one', '有两个请求头仅大小写不同，请只保留一个'),
  );

export type HeaderMap = Record<string, string>;
