// A login filter or an error handler in front of a receiver often answers HTTP 200, and reports the failure in JSON.
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord, toText } from '../json/raw.ts';
import { failure, type Outcome } from './outcome.ts';

/** An object's members up to the first that is nested or cut off. */
const LEADING_MEMBERS = /^\s*\{(?:\s*"\w*"\s*:\s*(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)\s*,)+/;

/** The outcome is unknown, and no refusal, because these words mean something else to some receivers. */
export function findReportedFailure(body: string): Outcome | undefined {
  if (!/"(success|code|errcode)"/.test(body)) return undefined;
  const answer = parseOrUndefined(body) ?? parseOrUndefined(`${LEADING_MEMBERS.exec(body)?.[0]}"":0}`);
  if (!isRecord(answer)) return undefined;
  const [success, code, errcode] = [answer.success, answer.code, answer.errcode].map(toText) as [
    string,
    string,
    string,
  ];
  const said =
    (success === 'false' && 'success: false') ||
    (/^[45]\d\d$/.test(code) && `code ${code}`) ||
    (/^-?0*[1-9]\d{0,18}$/.test(errcode) && `errcode ${errcode}`);
  if (!said) return undefined;
  const message = `The receiver answered with a status of success, but its body says ${said}`;
  return { ...failure('unknown', 'failure_in_body', message), blamesReceiver: true };
}
