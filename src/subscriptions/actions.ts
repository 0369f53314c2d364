// Enabling and pausing a subscription, and rotating its secret.

import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Writable } from '../db/database.ts';
import { resetBreaker } from '../jobs/breaker.ts';
import { saveGate, subscriptionGate } from '../jobs/gates.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import { updateSubscription } from './resource.ts';
import { DELIVERY_JOB } from './router.ts';
import type { SubscriptionRow } from './schema.ts';
import { generateSecret, openPreviousSecrets, openSecrets, sealPreviousSecrets } from './secrets.ts';

/** Each previous secret adds a signature to every request. */
const MAX_PREVIOUS_SECRETS = 10;

export async function setEnabled(tx: Writable, { id }: SubscriptionRow, enabled: boolean): Promise<void> {
  await updateSubscription(tx, id, { enabled });
  await saveGate(tx, { key: subscriptionGate(id), enabled });
  tx.signal(DELIVERY_JOB);
}

export async function setPaused(tx: Writable, { id }: SubscriptionRow, pausedByHand: boolean): Promise<void> {
  await saveGate(tx, { key: subscriptionGate(id), pausedByHand });
  if (pausedByHand) return;
  await resetBreaker(tx, subscriptionGate(id));
  tx.signal(DELIVERY_JOB);
}

/** Makes a new secret. The current one also signs for `graceSec`, so that the receiver has time to switch. */
export async function rotateSecret(
  tx: Writable,
  row: SubscriptionRow,
  graceSec: number,
  cipher: Cipher,
): Promise<void> {
  const { secret } = openSecrets(row, cipher);
  const previous = openPreviousSecrets(row, cipher);
  if (secret && graceSec > 0) previous.unshift({ secret, until: Date.now() + graceSec * 1000 });
  if (previous.length > MAX_PREVIOUS_SECRETS) {
    throw conflict(
      'limit_reached',
      text(
        `At most ${MAX_PREVIOUS_SECRETS} earlier secrets may sign. Wait for a grace to end, or set a secret by hand, which ends them all.`,
        `最多 ${MAX_PREVIOUS_SECRETS} 个旧密钥同时签名。请等待过渡期结束，或手工设置密钥以立即停用全部旧密钥。`,
      ),
    );
  }
  await updateSubscription(tx, row.id, {
    secret: cipher.seal(generateSecret(), aadFor('subscriptions.secret', row.id)),
    ...sealPreviousSecrets(row.id, previous, cipher),
  });
}
