// Judges a 2xx by its body, since many receivers report failure there.
import { parseOrUndefined } from '../json/parse.ts';
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, type Outcome, unreadableAnswer } from '../outbound/outcome.ts';
import { findReportedFailure } from '../outbound/reported-failure.ts';
import { responseLanguage, toCelObject } from './expressions.ts';

const BY_DEFAULT = {
  judgeExcerpt(excerpt: string): Outcome | undefined {
    const outcome = findReportedFailure(excerpt);
    return outcome && { ...outcome, errorMessage: `${outcome.errorMessage}. Set successWhen to say what a success is` };
  },
};

export function judgeAnswer(successWhen: string | null | undefined): Pick<HttpRequest, 'judge' | 'judgeExcerpt'> {
  if (!successWhen) return BY_DEFAULT;
  const evaluate = responseLanguage.compile(successWhen);
  return {
    judge(status, body) {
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
    },
  };
}
