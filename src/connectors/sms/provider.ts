import { createHmac, hash } from 'node:crypto';
import { storedText } from '../../api/fields.ts';
import { text } from '../../base/text.ts';
import type { Settings } from '../description.ts';
import { setting } from '../description.ts';
import type { VendorReply } from '../vendor-reply.ts';

export const MAINLAND_MOBILE = /^1[3-9]\d{9}$/;

export const signName = setting(storedText(64).min(1), text('Signature name', '短信签名'));

export interface Sms {
  to: string;
  template: string;
  params: [name: string, value: string][];
}

export interface SmsProvider<Config = unknown, Credentials = unknown> {
  endpoint: string;
  settings: Settings;
  /** Formats a number (digits, perhaps after a plus) for this provider. Returns undefined if it could be misread. */
  formatNumber(to: string): string | undefined;
  /** May add to the path and query of `url`. */
  buildRequest(
    url: URL,
    config: Config,
    credentials: Credentials,
    sms: Sms,
  ): { headers: Record<string, string>; body?: string };
  parseReply(body: string): VendorReply | undefined;
  /** Matches the codes of a number that is not valid, or that takes no messages from this sender. */
  badNumber: RegExp;
  /** Matches the codes of a number that has had too many messages for now. */
  limitedNumber?: RegExp;
}

export function hmac(key: string | Buffer, content: string): Buffer {
  return createHmac('sha256', key).update(content).digest();
}

/** The digest of a POST that Aliyun and Tencent both sign. Header names must be in lower case. */
export function hashCanonicalRequest(
  url: URL,
  headers: Record<string, string>,
  body: string,
): { digest: string; signedHeaders: string } {
  const signed: Record<string, string> = { ...headers, host: url.host };
  const names = Object.keys(signed).sort();
  const signedHeaders = names.join(';');
  const lines = names.map((name) => `${name}:${signed[name]}\n`).join('');
  return {
    digest: hash(
      'sha256',
      ['POST', url.pathname, url.search.slice(1), lines, signedHeaders, hash('sha256', body)].join('\n'),
    ),
    signedHeaders,
  };
}
