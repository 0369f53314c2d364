import { Cache } from '../base/cache.ts';
import { indexBy } from '../base/collections.ts';
import { NeedsNewerRelease } from '../base/errors.ts';
import { readConnectors } from '../connectors/connector.ts';
import type { Target } from '../connectors/destination.ts';
import type { Endpoint, EndpointClient } from '../connectors/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { EventBody } from '../events/recent.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { failure, isSuccess, type Outcome } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf, standardHeaders } from '../outbound/signature.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type SubscriptionRow, unknownOption } from './schema.ts';
import type { SigningSecret } from './secrets.ts';
import { openSecrets, type SubscriptionSecrets, signingNow, signingSecrets } from './secrets.ts';
import { judgeBySuccessWhen } from './success-when.ts';

const MAX_CACHED_BYTES = 16 * 2 ** 20;
/** Beside its stored text. */
const RECEIVER_BYTES = 2_000;

/** A subscription, ready to send to. */
export interface Receiver extends Pick<SubscriptionSecrets, 'headers' | 'urls'> {
  secrets: SigningSecret[] | undefined;
  subscription: SubscriptionRow;
  endpoint: Endpoint;
  /** Opened at the first send. */
  target?: Target;
}

export interface Delivery {
  jobId: number;
  attempt: number;
  operationKey: string;
  mayStart?(): boolean;
}

/** The one path by which a subscription is contacted, for deliveries, tests and probes alike. */
export class Sender {
  readonly #receivers = new Cache<number, Receiver>(
    MAX_CACHED_BYTES,
    ({ subscription, endpoint }) => RECEIVER_BYTES + JSON.stringify([subscription, endpoint]).length,
  );

  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly client: EndpointClient,
    private readonly timeoutMs: number,
  ) {}

  /** As they were at `version` or later. */
  cachedReceivers(version: string, ids: number[]): Promise<Map<number, Receiver>> {
    return this.#receivers.read(version, ids, (missing) => this.readReceivers(missing));
  }

  async readReceivers(ids: number[]): Promise<Map<number, Receiver>> {
    const rows = await this.db.query<SubscriptionRow>(
      sql`select * from zenith_bus.subscriptions where id = any (${ids})`,
    );
    const connectors = await readConnectors(
      this.db,
      rows.map((row) => row.connectorId),
    );
    const receivers = rows.map((subscription) => {
      const { secret, headers, urls } = openSecrets(subscription, this.cipher);
      const { tenantId, connectorId } = subscription;
      const endpoint = { tenantId, url: (urls ?? subscription).url, connector: connectors.get(connectorId ?? 0) };
      return { subscription, endpoint, headers, urls, secrets: signingSecrets(subscription, secret, this.cipher) };
    });
    return indexBy(receivers, (receiver) => receiver.subscription.id);
  }

  async deliver(
    receiver: Receiver,
    event: EventBody,
    { jobId, attempt, operationKey, mayStart }: Delivery,
  ): Promise<Outcome> {
    const { subscription } = receiver;
    if (!receiver.secrets || !receiver.headers || !receiver.urls) return secretUnusable();
    receiver.target ??= this.#open(receiver, receiver.headers, signingNow(receiver.secrets));

    const { body } = event;
    const secrets = signingNow(receiver.secrets);
    const headers: Record<string, string> = {
      'Content-Type': 'application/json',
      'X-Zenith-Event': event.type,
      'X-Zenith-Event-Id': event.eventId,
      'X-Zenith-Delivery-Job': String(jobId),
      'X-Zenith-Attempt': String(attempt),
      'X-Idempotency-Key': operationKey,
    };
    if (secrets.length > 0) headers[SIGNATURE_HEADER] = signatureOf(body, secrets);
    if (subscription.standardWebhooks) Object.assign(headers, standardHeaders(operationKey, body, secrets));
    const judge = subscription.successWhen ? judgeBySuccessWhen(subscription.successWhen) : undefined;
    return receiver.target.send({
      method: 'POST',
      key: `${event.tenantId}:${event.instanceId}`,
      body,
      headers,
      judge,
      timeoutMs: this.timeoutMs,
      mayStart,
    });
  }

  #open({ subscription, endpoint }: Receiver, headers: HeaderMap, secrets: string[]): Target {
    const option = unknownOption(subscription);
    if (option) throw new NeedsNewerRelease(`the subscription option ${option}`);
    return this.client.open(endpoint, headers, secrets);
  }

  /** Asks the receiver whether it applied a delivery. Undefined for anything but a plain yes or no. */
  async askIfApplied(
    { urls, endpoint, secrets, headers = {} }: Receiver,
    question: { eventId: string; operationKey: string },
  ): Promise<boolean | undefined> {
    if (!urls?.confirmUrl || !secrets) return undefined;
    const target = { ...endpoint, url: urls.confirmUrl };
    const sameServer =
      endpoint.connector !== undefined || URL.parse(target.url)?.origin === URL.parse(endpoint.url)?.origin;
    const body = JSON.stringify(question);
    let applied: unknown;
    await this.client.open(target, sameServer ? headers : {}).send({
      method: 'POST',
      body,
      headers: {
        'Content-Type': 'application/json',
        [SIGNATURE_HEADER]: signatureOf(body, signingNow(secrets)),
      },
      timeoutMs: this.timeoutMs,
      judge(status, answer = '') {
        const reply = isSuccess(status) && parseOrUndefined(answer);
        if (isRecord(reply)) applied = reply.applied;
        return undefined;
      },
    });
    return typeof applied === 'boolean' ? applied : undefined;
  }

  probe({ endpoint, headers: customHeaders = {} }: Receiver): Promise<Outcome> {
    return this.client.open(endpoint, customHeaders).probe(this.timeoutMs);
  }
}

function secretUnusable(): Outcome {
  const why =
    'Not sent: the secret, the headers or the URL cannot be read. Save the subscription, with any headers and query values, then retry.';
  return failure('permanent', 'secret_unusable', why);
}
