// Asks a receiver's `confirmUrl` whether it applied a request whose outcome is unknown.
import type { Endpoint, EndpointClient } from '../connectors/endpoint.ts';
import type { Question } from '../jobs/job.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { isSuccess } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf } from '../outbound/signature.ts';

export interface Confirming {
  /** Where the request went. */
  endpoint: Endpoint;
  confirmUrl: string;
  /** The user's own, which go only to the server that they are for. */
  headers: HeaderMap;
  /** Those that sign. */
  secrets: string[];
  timeoutMs: number;
}

/** Undefined for anything but a plain yes or no. */
export async function askIfApplied(
  client: EndpointClient,
  { endpoint, confirmUrl, headers, secrets, timeoutMs }: Confirming,
  { eventId, operationKey }: Question,
): Promise<boolean | undefined> {
  const sameServer =
    endpoint.connector !== undefined || URL.parse(confirmUrl)?.origin === URL.parse(endpoint.url)?.origin;
  const body = JSON.stringify({ eventId, operationKey });
  let applied: unknown;
  await client.open({ ...endpoint, url: confirmUrl }, sameServer ? headers : {}).send({
    method: 'POST',
    body,
    headers: {
      'Content-Type': 'application/json',
      ...(secrets.length > 0 && { [SIGNATURE_HEADER]: signatureOf(body, secrets) }),
    },
    timeoutMs,
    judge(status, answer = '') {
      const reply = isSuccess(status) && parseOrUndefined(answer);
      if (isRecord(reply)) applied = reply.applied;
      return undefined;
    },
  });
  return typeof applied === 'boolean' ? applied : undefined;
}
