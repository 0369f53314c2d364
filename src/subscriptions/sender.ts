import { Cache } from '../base/cache.ts';
import { indexBy } from '../base/collections.ts';
import { NeedsNewerRelease } from '../base/errors.ts';
import { PARSED_PER_BYTE } from '../base/memory.ts';
import { readConnectors } from '../connectors/connector.ts';
import type { Target } from '../connectors/destination.ts';
import type { Endpoint, EndpointClient } from '../connectors/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { FoundEvent } from '../events/recent.ts';
import type { Question } from '../jobs/job.ts';
import type { HeaderMap } from '../outbound/fields.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf, standardHeaders } from '../outbound/signature.ts';
import { askIfApplied } from '../requests/confirm.ts';
import { judgeAnswer } from '../requests/judge.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { type BodyTemplate, compileBody, contentTypeOf } from '../templates/body.ts';
import { findUnknownOption, type SubscriptionRow } from './schema.ts';
import {
  openSecrets,
  openSigningSecrets,
  type SigningSecret,
  type SubscriptionSecrets,
  selectActiveSecrets,
} from './secrets.ts';

const MAX_CACHED_BYTES = 16 * 2 ** 20;
/** What a cached subscription takes in memory, beside its stored text. */
const RECEIVER_BYTES = 2_000;

/** A subscription, ready to send to. */
export interface Receiver extends Pick<SubscriptionSecrets, 'headers' | 'urls'> {
  secrets: SigningSecret[] | undefined;
  subscription: SubscriptionRow;
  endpoint: Endpoint;
  template: BodyTemplate | undefined;
  /** Opened at the first send. */
  target?: Target;
}

export interface Delivery {
  /** The event's bytes, or a rendered text. */
  body: Buffer | string;
  isTest?: boolean;
  jobId: number;
  attempt: number;
  operationKey: string;
  mayStart?(): boolean;
}

/** The headers that follow from a delivery's job, which its record therefore leaves out. */
export function headersOfJob(
  event: Pick<FoundEvent, 'eventId' | 'type'>,
  { jobId, attempt, operationKey }: Pick<Delivery, 'jobId' | 'attempt' | 'operationKey'>,
): Record<string, string> {
  return {
    'Content-Type': 'application/json',
    'X-Zenith-Event': event.type,
    'X-Zenith-Event-Id': event.eventId,
    'X-Zenith-Delivery-Job': String(jobId),
    'X-Zenith-Attempt': String(attempt),
    'X-Idempotency-Key': operationKey,
  };
}

/** The one path by which a subscription is contacted, for deliveries, tests and probes alike. */
export class Sender {
  readonly #receivers = new Cache<number, Receiver>(
    MAX_CACHED_BYTES,
    ({ subscription, endpoint }) =>
      RECEIVER_BYTES +
      JSON.stringify([subscription, endpoint]).length +
      PARSED_PER_BYTE * (subscription.bodyTemplate?.length ?? 0),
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
      const template = compileBody(subscription);
      return {
        subscription,
        endpoint,
        template,
        headers,
        urls,
        secrets: openSigningSecrets(subscription, secret, this.cipher),
      };
    });
    return indexBy(receivers, (receiver) => receiver.subscription.id);
  }

  async deliver(
    receiver: Receiver,
    event: Pick<FoundEvent, 'tenantId' | 'instanceId' | 'eventId' | 'type'>,
    delivery: Delivery,
  ): Promise<Outcome> {
    const [{ subscription }, { body: given, isTest, operationKey, mayStart }] = [receiver, delivery];
    if (!receiver.secrets || !receiver.headers || !receiver.urls) return secretUnusable();
    receiver.target ??= this.#open(receiver, receiver.headers, selectActiveSecrets(receiver.secrets));

    const secrets = selectActiveSecrets(receiver.secrets);
    const isRendered = typeof given === 'string';
    const body = isRendered ? Buffer.from(given) : given;
    const headers = headersOfJob(event, delivery);
    if (isRendered) headers['Content-Type'] = contentTypeOf(given);
    if (isTest) headers['X-Zenith-Test'] = '1';
    if (secrets.length > 0) headers[SIGNATURE_HEADER] = signatureOf(body, secrets);
    if (subscription.standardWebhooks) Object.assign(headers, standardHeaders(operationKey, body, secrets));
    const { judge, judgeExcerpt } = judgeAnswer(subscription.successWhen);
    return receiver.target.send({
      method: 'POST',
      key: `${event.tenantId}:${event.instanceId}`,
      body,
      headers,
      judge,
      judgeExcerpt,
      timeoutMs: this.timeoutMs,
      mayStart,
    });
  }

  #open({ subscription, endpoint }: Receiver, headers: HeaderMap, secrets: string[]): Target {
    const option = findUnknownOption(subscription);
    if (option) throw new NeedsNewerRelease(`the subscription option ${option}`);
    return this.client.open(endpoint, headers, secrets);
  }

  async askIfApplied(question: Question): Promise<boolean | undefined> {
    const [receiver] = (await this.readReceivers([question.subscriptionId ?? 0])).values();
    if (!receiver?.urls?.confirmUrl || !receiver.secrets) return undefined;
    const { endpoint, headers = {} } = receiver;
    const [confirmUrl, secrets] = [receiver.urls.confirmUrl, selectActiveSecrets(receiver.secrets)];
    return askIfApplied(this.client, { endpoint, confirmUrl, headers, secrets, timeoutMs: this.timeoutMs }, question);
  }

  probe({ endpoint, headers: customHeaders = {} }: Receiver): Promise<Outcome> {
    return this.client.open(endpoint, customHeaders).probe(this.timeoutMs);
  }
}

function secretUnusable(): Outcome {
  const message =
    'Not sent: the secret, the headers or the URL cannot be read. Save the subscription, with any headers and query values, then retry.';
  return failure('permanent', 'secret_unusable', message);
}
