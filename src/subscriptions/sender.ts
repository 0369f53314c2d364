import { indexBy } from '../base/collections.ts';
import { readConnectors } from '../connectors/connector.ts';
import type { Endpoint, EndpointClient } from '../connectors/http/endpoint.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { SIGNATURE_HEADER, signatureOf } from '../outbound/signature.ts';
import type { Cipher } from '../secrets/cipher.ts';
import type { SubscriptionRow } from './schema.ts';
import { openSecrets, type SubscriptionSecrets } from './secrets.ts';

/** A subscription as it is now, ready to send to. */
export interface Receiver extends SubscriptionSecrets {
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
      return { subscription, endpoint, ...openSecrets(subscription, this.cipher) };
    });
    return indexBy(receivers, (receiver) => receiver.subscription.id);
  }

  async deliver(receiver: Receiver, delivery: Delivery): Promise<Outcome> {
    const { subscription, secret, headers: customHeaders } = receiver;
    const signs = subscription.signMode === 'hmacSha256';
    if ((signs && !secret) || !customHeaders) return secretUnusable();

    return this.client.send(receiver.endpoint, {
      method: 'POST',
      body: delivery.body,
      headers: {
        'Content-Type': 'application/json',
        'X-Zenith-Event': delivery.type,
        'X-Zenith-Event-Id': delivery.eventId,
        'X-Zenith-Delivery-Job': String(delivery.jobId),
        'X-Zenith-Attempt': String(delivery.attempt),
        'X-Idempotency-Key': delivery.operationKey,
        ...(signs && secret && { [SIGNATURE_HEADER]: signatureOf(delivery.body, [secret]) }),
      },
      customHeaders,
      secrets: secret ? [secret] : [],
      timeoutMs: this.timeoutMs,
      mayStart: delivery.mayStart,
    });
  }

  /** A HEAD, which asks whether anybody is there and changes nothing. */
  probe({ endpoint, headers: customHeaders = {} }: Receiver): Promise<Outcome> {
    return this.client.send(endpoint, { method: 'HEAD', headers: {}, customHeaders, timeoutMs: this.timeoutMs });
  }
}

function secretUnusable(): Outcome {
  const why =
    'Not sent: the secret or the headers are missing or cannot be decrypted. Save the subscription, then retry.';
  return failure('permanent', 'secret_unusable', why);
}
