import { parseOrUndefined } from '../json/parse.ts';
import { isRecord, stringifyExact } from '../json/raw.ts';
import { NO_GUARD } from '../outbound/guard.ts';
import { HttpClient } from '../outbound/http.ts';
import { isSuccess, unreadableAnswer } from '../outbound/outcome.ts';
import { findReportedFailure } from '../outbound/reported-failure.ts';
import { SIGNATURE_HEADER, signatureOf } from '../outbound/signature.ts';
import { withTraceparent } from '../outbound/traceparent.ts';
import { type HostPort, notOffered } from './host.ts';

/** The host port as signed POSTs. Every operation counts as offered, until the host answers a call with 501. */
export function createRemotePort(hostUrl: string, secret: string): HostPort {
  const http = new HttpClient({ guard: NO_GUARD });
  return {
    offers: () => true,

    async call({ operation, input, tenantId, operationKey, timeoutMs, mayStart }) {
      const body = stringifyExact({ operation, operationKey, tenantId, input });
      let reply: unknown;
      const outcome = await http.send({
        url: new URL(hostUrl),
        method: 'POST',
        headers: withTraceparent({
          'Content-Type': 'application/json',
          'X-Idempotency-Key': operationKey,
          [SIGNATURE_HEADER]: signatureOf(body, [secret]),
        }),
        body,
        timeoutMs,
        mayStart,
        secrets: [secret],
        judge(status, responseBody) {
          reply = responseBody === undefined ? undefined : parseOrUndefined(responseBody.trim() || '{}');
          if (status === 501) return { ...notOffered(operation), blamesReceiver: false };
          if (isSuccess(status)) return isRecord(reply) ? findReportedFailure(responseBody ?? '') : unreadableAnswer();
          const message = status >= 400 && status < 500 && isRecord(reply) && reply.message;
          return typeof message === 'string' ? { errorCode: 'host_refused', errorMessage: message } : undefined;
        },
      });
      return { outcome, reply };
    },

    close: () => http.close(),
  };
}
