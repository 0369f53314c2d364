import { indexBy } from '../base/collections.ts';
import { readConnectors } from '../connectors/connector.ts';
import type { Endpoint, EndpointClient } from '../connectors/http/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { parseOrUndefined } from '../json/parse.ts';
import { isRecord } from '../json/raw.ts';
import type { HttpRequest } from '../outbound/http.ts';
import { failure, isSuccess, type Outcome } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf, standardHeaders } from '../outbound/signature.ts';
import type { Cipher } from '../secrets/cipher.ts';
import type { SubscriptionRow } from './schema.ts';
import { openSecrets, type SubscriptionSecrets, signingSecrets } from './secrets.ts';
import { judgeBySuccessWhen } from './success-when.ts';

/** A subscription as it is now, ready to send to. */
export interface Receiver extends Pick<SubscriptionSecrets, 'headers'> {
  secrets: string[] | undefined;
  judge: HttpRequest['judge'];
  subscription: SubscriptionRow;
  endpoint: Endpoint;
}

export interface Delivery {
  eventId: string;
  type: string;
  body: Buffer;
  jobId: number;
  attempt: number;
  operationKey: string;
  mayStart?(): boolean;
}

/** The one path by which a subscription is contacted, for deliveries, tests and probes alike. */
export class Sender {
  constructor(
    private readonly db: Queryable,
    private readonly cipher: Cipher,
    private readonly client: EndpointClient,
    private readonly timeoutMs: number,
  ) {}

  async readReceivers(ids: number[]): Promise<Map<number, Receiver>> {
    const rows = await this.db.query<SubscriptionRow>(
      sql`select * from zenith_bus.subscriptions where id = any (${ids})`,
    );
    const connectors = await readConnectors(
      this.db,
      rows.map((row) => row.connectorId),
    );
    const receivers = rows.map((subscription) => {
      const { tenantId, url, connectorId } = subscription;
      const endpoint = { tenantId, url, connector: connectors.get(connectorId ?? 0) };
      const { secret, headers } = openSecrets(subscription, this.cipher);
      const judge = subscription.successWhen ? judgeBySuccessWhen(subscription.successWhen) : undefined;
      return { subscription, endpoint, headers, judge, secrets: signingSecrets(subscription, secret, this.cipher) };
    });
    return indexBy(receivers, (receiver) => receiver.subscription.id);
  }

  async deliver(receiver: Receiver, { body, operationKey, ...delivery }: Delivery): Promise<Outcome> {
    const { subscription, secrets, headers: customHeaders, judge } = receiver;
    if (!secrets || !customHeaders) return secretUnusable();

    return this.client.send(receiver.endpoint, {
      method: 'POST',
      body,
      headers: {
        'Content-Type': 'application/json',
        'X-Zenith-Event': delivery.type,
        'X-Zenith-Event-Id': delivery.eventId,
        'X-Zenith-Delivery-Job': String(delivery.jobId),
        'X-Zenith-Attempt': String(delivery.attempt),
        'X-Idempotency-Key': operationKey,
        ...(secrets.length > 0 && { [SIGNATURE_HEADER]: signatureOf(body, secrets) }),
        ...(subscription.standardWebhooks && standardHeaders(operationKey, body, secrets)),
      },
      customHeaders,
      secrets,
      judge,
      timeoutMs: this.timeoutMs,
      mayStart: delivery.mayStart,
    });
  }

  /** Asks the receiver whether it applied a delivery. Undefined for anything but a plain yes or no. */
  async askIfApplied(
    { subscription, endpoint, secrets, headers = {} }: Receiver,
    question: { eventId: string; operationKey: string },
  ): Promise<boolean | undefined> {
    if (!subscription.confirmUrl || !secrets) return undefined;
    const target = { ...endpoint, url: subscription.confirmUrl };
    const sameServer =
      endpoint.connector !== undefined || URL.parse(target.url)?.origin === URL.parse(endpoint.url)?.origin;
    const body = JSON.stringify(question);
    let applied: unknown;
    await this.client.send(target, {
      method: 'POST',
      body,
      headers: { 'Content-Type': 'application/json', [SIGNATURE_HEADER]: signatureOf(body, secrets) },
      customHeaders: sameServer ? headers : {},
      timeoutMs: this.timeoutMs,
      judge(status, answer = '') {
        const reply = isSuccess(status) && parseOrUndefined(answer);
        if (isRecord(reply)) applied = reply.applied;
        return undefined;
      },
    });
    return typeof applied === 'boolean' ? applied : undefined;
  }

  /** A HEAD, which asks whether anybody is there and changes nothing. */
  probe({ endpoint, headers: customHeaders = {} }: Receiver): Promise<Outcome> {
    return this.client.send(endpoint, { method: 'HEAD', headers: {}, customHeaders, timeoutMs: this.timeoutMs });
  }
}

function secretUnusable(): Outcome {
  const why =
    'Not sent: the secret or the headers cannot be read. Save the subscription, with any headers, then retry.';
  return failure('permanent', 'secret_unusable', why);
}
