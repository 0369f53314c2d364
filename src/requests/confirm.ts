// Asks a receiver's `confirmUrl` whether it applied a request whose outcome is unknown.
import type { Endpoint, EndpointClient } from '../connectors/endpoint.ts';
import type { Question } from '../jobs/job.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { isSuccess } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf } from '../outbound/signature.ts';

export interface ConfirmOptions {
  /** The endpoint that the request went to. */
  endpoint: Endpoint;
  confirmUrl: string;
  /** The user's own headers. They are sent only if `confirmUrl` is on the server that they are for. */
  headers: HeaderMap;
  /** The signing secrets. */
  secrets: string[];
  timeoutMs: number;
}

/** Returns undefined unless the receiver clearly answers true or false. */
export async function askIfApplied(
  client: EndpointClient,
  { endpoint, confirmUrl, headers, secrets, timeoutMs }: ConfirmOptions,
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
    judge(status, responseBody = '') {
      const reply = isSuccess(status) && parseOrUndefined(responseBody);
      if (isRecord(reply)) applied = reply.applied;
      return undefined;
    },
  });
  return typeof applied === 'boolean' ? applied : undefined;
}
