// Wraps a broker as a `Destination`: loads its client, adds the message's headers, and keeps secrets out of records.
import { type Outcome, outcomeOfError } from '../../outbound/outcome.ts';
import { withTraceparent } from '../../outbound/traceparent.ts';
import { maskValues, scrub } from '../../secrets/mask.ts';
import type { Destination } from '../destination.ts';
import { type Attempt, runAttempt } from './attempt.ts';

export interface BrokerMessage {
  /** The routing key or the topic. */
  name: string;
  key: string;
  headers: Record<string, string>;
  body: string | Buffer;
}

export interface Broker {
  publish(message: BrokerMessage, attempt: Attempt): Promise<Outcome>;
  /** Signs in, and sends nothing. */
  check(attempt: Attempt): Promise<Outcome>;
  close(): Promise<void>;
}

export function delivered(): Outcome {
  return { kind: 'delivered', blamesReceiver: false };
}

/** A target's URL is the broker's, with the routing key or topic as the last segment of its path. */
export function createBrokerDestination(
  broker: Broker,
  { url: brokerUrl, timeoutMs, loadClient }: { url: URL; timeoutMs: number; loadClient(): Promise<unknown> },
): Destination {
  async function run(url: URL, secrets: string[], attempt: () => Promise<Outcome>): Promise<Outcome> {
    // The first load of the client is slow, so it happens before the attempt's deadline starts.
    const outcome = await loadClient().then(attempt, (error) => outcomeOfError(error, false));
    outcome.errorMessage &&= scrub(outcome.errorMessage, secrets);
    return { ...outcome, requestUrl: url.href };
  }

  const check = (url: URL, limitMs: number): Promise<Outcome> =>
    run(url, [], () => runAttempt({ timeoutMs: limitMs }, (attempt) => broker.check(attempt)));

  return {
    check: () => check(brokerUrl, timeoutMs),
    close: () => broker.close(),

    target({ url, headers, secrets }) {
      const name = decodeURIComponent(url.pathname.split('/').at(-1) ?? '');
      const hidden = [...Object.values(headers), ...secrets];
      return {
        probe: (limitMs) => check(url, limitMs),
        async send(request) {
          const { key = '', body = '' } = request;
          const busHeaders = withTraceparent(request.headers, headers);
          const message = { name, key, body, headers: { ...headers, ...busHeaders } };
          const outcome = await run(url, hidden, () =>
            runAttempt(request, (attempt) => broker.publish(message, attempt)),
          );
          return { ...outcome, requestHeaders: { ...maskValues(headers), ...busHeaders } };
        },
      };
    },
  };
}
