// The options of a request, which subscriptions and the webhook action of automations share.
import { z } from 'zod';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { ConnectorRow } from '../connectors/connector.ts';
import { isRecord, RawJson, stringifyExact } from '../json/raw.ts';
import { BODY_FORMATS, type BodyOptions, findBodyProblem, formatOfBody } from '../templates/body.ts';

export const URL_FIELDS = ['url', 'confirmUrl'] as const;
export type UrlField = (typeof URL_FIELDS)[number];

interface RequestOptions {
  successWhen?: string | null;
  confirmUrl?: string | null;
}

export const bodyFormat = z.enum(BODY_FORMATS);

/** Accepts text or, for convenience, a JSON value itself. What it must be depends on the format: see `checkBody`. */
export const bodyTemplate = z
  .custom<string | object>((value) => typeof value === 'string' || isRecord(value) || Array.isArray(value))
  .transform((given) => (typeof given === 'string' ? given.trim() : stringifyExact(given)) || undefined);

/** A JSON body is shown as its value, and any other as text. */
export const shownBody = z
  .string()
  .transform((body): unknown => (formatOfBody(body) === 'json' ? new RawJson(body) : body))
  .pipe(z.unknown());

export function checkBody(options: BodyOptions): void {
  const problem = findBodyProblem(options);
  if (problem) throw invalidField('bodyTemplate', problem);
}

/** Refuses the options that cannot work through this connector. `prefix` goes before a field's name. */
export function checkRequestOptions(
  options: RequestOptions,
  tenantId: string,
  connector?: ConnectorRow,
  prefix = '',
): void {
  if (!connector) return;
  if (options.successWhen && connector.tenantId !== tenantId) {
    const reason = text('cannot read the replies of a shared connector', '不能读取共享连接器的响应');
    throw invalidField(`${prefix}successWhen`, reason);
  }
  const httpOnly = (['successWhen', 'confirmUrl'] as const).find((field) => options[field]);
  if (httpOnly && connector.kind !== 'http') {
    throw invalidField(
      prefix + httpOnly,
      text('is only for HTTP, and not for a broker', '仅适用于 HTTP，不适用于消息队列'),
    );
  }
}
