import { createHmac } from 'node:crypto';

export const SIGNATURE_HEADER = 'X-Zenith-Signature';

/** `t=<Unix seconds>,v1=<hex HMAC-SHA256 of "<t>.<body>">`, with one `v1` for each secret. */
export function signatureOf(body: string | Buffer, secrets: readonly string[], unixSeconds = unixNow()): string {
  const digests = secrets.map((secret) =>
    createHmac('sha256', secret).update(`${unixSeconds}.`).update(body).digest('hex'),
  );
  return `t=${unixSeconds},v1=${digests.join(',v1=')}`;
}

export function unixNow(): number {
  return Math.floor(Date.now() / 1000);
}

/** The headers of the Standard Webhooks specification, made with the same keys. */
export function standardHeaders(id: string, body: string | Buffer, secrets: readonly string[]): Record<string, string> {
  const timestamp = String(unixNow());
  const digests = secrets.map((secret) =>
    createHmac('sha256', secret).update(`${id}.${timestamp}.`).update(body).digest('base64'),
  );
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': `v1,${digests.join(' v1,')}` };
}

/** A secret as Standard Webhooks libraries take it. */
export function standardSecretOf(secret: string): string {
  return `whsec_${Buffer.from(secret).toString('base64')}`;
}
