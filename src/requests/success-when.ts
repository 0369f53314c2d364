import { parseOrUndefined } from '../json/parse.ts';
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, unreadableVerdict } from '../outbound/outcome.ts';
import { celObject, responseLanguage } from './expressions.ts';

/** For receivers that report failure inside a 2xx. */
export function judgeBySuccessWhen(successWhen: string | null | undefined): HttpRequest['judge'] {
  if (!successWhen) return undefined;
  const holds = responseLanguage.compile(successWhen);
  return (status, text) => {
    if (!isSuccess(status)) return undefined;
    const result =
      text === undefined ? undefined : holds({ response: celObject({ status, body: parseOrUndefined(text) ?? text }) });
    if (result === true) return undefined;
    if (result === false) return failure('refused', 'success_when_false', 'The answer does not satisfy successWhen');
    return {
      ...unreadableVerdict(),
      ...(result && { errorMessage: `Sent, but successWhen cannot judge the answer: ${result.error}` }),
    };
  };
}
