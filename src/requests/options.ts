// The options of a request, which subscriptions and the webhook action of automations share.
import { z } from 'zod';
import { addIssue } from '../api/validate.ts';
import { BusError, invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { ConnectorRow } from '../connectors/connector.ts';
import { getConnectorType } from '../connectors/types.ts';
import { parseExact, parseOrUndefined } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, unreadableAnswer } from '../outbound/outcome.ts';
import { responseLanguage, toCelObject } from './expressions.ts';

export const URL_FIELDS = ['url', 'confirmUrl'] as const;
export type UrlField = (typeof URL_FIELDS)[number];

interface RequestOptions {
  successWhen?: string | null;
  confirmUrl?: string | null;
}

/** Accepts JSON text or, for convenience, the JSON value itself. */
export const bodyTemplate = z
  .custom<string | object>((value) => typeof value === 'string' || isRecord(value) || Array.isArray(value))
  .transform((given, context) => {
    const written = typeof given === 'string' ? given.trim() : stringifyExact(given);
    try {
      if (written) parseExact(written);
      return written || undefined;
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      const { en, 'zh-CN': zh } = error.text;
      return addIssue(
        context,
        text(
          `${en}. Put variables inside quotes, as in {"a": "{{title}}"}`,
          `${zh}。变量须写在引号内，如 {"a": "{{title}}"}`,
        ),
      );
    }
  });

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
  if (httpOnly && getConnectorType(connector).channel !== 'http') {
    throw invalidField(
      prefix + httpOnly,
      text('is only for HTTP, and not for a broker', '仅适用于 HTTP，不适用于消息队列'),
    );
  }
}

/** Lets `successWhen` decide the outcome, for receivers that report failure inside a 2xx. */
export function judgeBySuccessWhen(successWhen: string | null | undefined): HttpRequest['judge'] {
  if (!successWhen) return undefined;
  const evaluate = responseLanguage.compile(successWhen);
  return (status, body) => {
    if (!isSuccess(status)) return undefined;
    const result =
      body === undefined
        ? undefined
        : evaluate({ response: toCelObject({ status, body: parseOrUndefined(body) ?? body }) });
    if (result === true) return undefined;
    if (result === false) return failure('refused', 'success_when_false', 'The answer does not satisfy successWhen');
    return {
      ...unreadableAnswer(),
      ...(result && { errorMessage: `Sent, but successWhen cannot judge the answer: ${result.error}` }),
    };
  };
}
