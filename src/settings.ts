import { z } from 'zod';
import { timeZone } from './api/time.ts';
import { addIssue, issueMessage } from './api/validate.ts';
import { text } from './base/text.ts';
import { type AllowRule, parseAllowRule } from './outbound/allow-list.ts';
import { httpUrl, NOT_AN_HTTP_URL, parseHttpUrl } from './outbound/fields.ts';
import { parseNoProxyRule } from './outbound/proxy.ts';
import { HOW_TO_MAKE_A_KEY } from './secrets/key.ts';
import { decodeKey } from './secrets/key-file.ts';

const HOUR_MS = 60 * 60 * 1000;

const count = (min: number, max: number): z.ZodCoercedNumber<number> =>
  z.coerce.number<number>().int().min(min).max(max);

export const encryptionKey = z
  .string()
  .transform(
    (written, context) =>
      decodeKey(written) ??
      addIssue(
        context,
        text(`must be 32 bytes as hex or base64. ${HOW_TO_MAKE_A_KEY}`, '须为 32 字节的十六进制或 base64'),
      ),
  );

function hostRule(parse: (entry: string) => AllowRule | undefined): z.ZodType<AllowRule, string> {
  return z.string().transform((entry, context) => {
    const message = text(
      `"${entry}" is not a host, host:port, *.suffix or CIDR range`,
      `“${entry}” 不是主机、主机:端口、*.后缀 或 CIDR`,
    );
    return parse(entry.trim()) ?? addIssue(context, message);
  });
}

const urlAsWritten = z.string().trim().refine(parseHttpUrl, issueMessage(NOT_AN_HTTP_URL.en, NOT_AN_HTTP_URL['zh-CN']));

/** Given as browsers send it: in lower case, with no default port and no slash. */
const origin = z.string().transform((entry, context) => {
  const written = entry.trim();
  if (/^https?:\/\/[^/\\?#*@\s]+\/?$/i.test(written) && URL.canParse(written)) return new URL(written).origin;
  return addIssue(
    context,
    text(
      `"${entry}" is not an origin, such as https://portal.example.com`,
      `“${entry}” 不是来源（origin），例如 https://portal.example.com`,
    ),
  );
});

const proxyUrl = z
  .string()
  .trim()
  .refine(
    // An unescaped / ? or # in the password would make part of it the host.
    (url) => /^https?:\/\/[^/?#]+\/?$/i.test(url) && URL.canParse(url),
    issueMessage(
      'must be like http://user:password@host:3128, with any / ? # or % in the password percent-encoded',
      '格式须为 http://用户名:密码@主机:3128，密码中的 / ? # % 须做百分号编码',
    ),
  );

/** The plain settings of a bus. docs/settings.md says what each does and which variable sets it. */
export const settingsSchema = z
  .strictObject({
    role: z.enum(['all', 'api', 'worker']).default('all'),
    publicUrl: httpUrl.optional(),
    adminKey: z
      .string()
      .refine(
        (key) => /^[!-~]{24,}$/.test(key),
        issueMessage('must be at least 24 visible ASCII characters', '至少需要 24 个可见 ASCII 字符'),
      )
      .optional(),
    encryptionKey: encryptionKey.optional(),
    jwtSecret: z.string().min(16).optional(),
    jwksUrl: httpUrl.optional(),
    jwtIssuer: z.string().optional(),
    jwtAudience: z.string().optional(),
    oidcIssuer: urlAsWritten.optional(),
    oidcClientId: z.string().optional(),
    oidcClientSecret: z.string().optional(),
    oidcScopes: z.string().default('openid profile email'),
    oidcUserClaim: z.string().default('sub'),
    oidcGroupsClaim: z.string().default('groups'),
    allowedHosts: z.array(hostRule(parseAllowRule)).default([]),
    allowedOrigins: z.array(origin).default([]),
    proxyUrl: proxyUrl.optional(),
    noProxy: z.array(hostRule(parseNoProxyRule)).default([]),
    timeZone: timeZone.optional(),
    concurrency: count(1, 10_000).default(256),
    deliveryTimeoutMs: count(1, HOUR_MS).default(10_000),
    retryBaseMs: count(1, 6 * HOUR_MS).default(30_000),
    leaseMs: count(100, HOUR_MS).default(60_000),
    retentionDays: z.coerce.number<number>().positive().max(36_500).optional(),
    hostUrl: httpUrl.optional(),
    hostSecret: z.string().optional(),
    hostDeduplicates: z.union([z.boolean(), z.stringbool()]).default(false),
    appLink: urlAsWritten.optional(),
  })
  .superRefine((settings, context) => {
    if (settings.hostUrl && !settings.hostSecret) {
      addIssue(
        context,
        text('is required with a host URL, whose requests it signs', '设置了宿主地址时必填，用于签名'),
        ['hostSecret'],
      );
    }
    const signOn = ['oidcIssuer', 'oidcClientId', 'oidcClientSecret'] as const;
    for (const field of signOn.some((each) => settings[each]) ? signOn : []) {
      if (!settings[field]) addIssue(context, text('is required for single sign-on', '使用单点登录时必填'), [field]);
    }
    if (!settings.jwksUrl) return;
    if (settings.jwtSecret) {
      addIssue(context, text('cannot be set together with a JWT secret', '不能与 JWT 密钥同时设置'), ['jwksUrl']);
    }
    // A key set is often shared by many applications, whose tokens must not open this one.
    for (const field of ['jwtIssuer', 'jwtAudience'] as const) {
      if (!settings[field]) addIssue(context, text('is required with a JWKS URL', '使用 JWKS 时必填'), [field]);
    }
  })
  .transform(({ timeZone: zone, ...settings }) => ({
    ...settings,
    timeZone: zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone ?? 'UTC',
    isZoneGuessed: zone === undefined,
  }));

export type SettingsInput = z.input<typeof settingsSchema>;
export type Settings = z.output<typeof settingsSchema>;
