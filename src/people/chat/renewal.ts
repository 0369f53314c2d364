// Sends an open card again when its vendor has stopped taking presses on it.

import { inBatches } from '../../base/collections.ts';
import type { Log } from '../../base/log.ts';
import { Loop } from '../../base/loop.ts';
import { chatRulesOf } from '../../connectors/chat-apps/apps.ts';
import type { ConnectorRow } from '../../connectors/connector.ts';
import type { Database } from '../../db/database.ts';
import { milliseconds, sql } from '../../db/sql.ts';
import { RENEWAL, resendChatMessages } from './updates.ts';

const POLL_MS = 10 * 60 * 1000;
const BATCH_SIZE = 200;

export function renewalLoop(db: Database, log: Log): Loop {
  return new Loop('Renewing chat cards', POLL_MS, log, async () => {
    const connectors = await db.query<Pick<ConnectorRow, 'id' | 'type'>>(
      sql`select id, type from zenith_bus.connectors where config ->> 'approveButtons' = 'true'`,
    );
    for (const { id, type } of connectors) {
      const lifetimeMs = chatRulesOf({ type })?.buttonsLastMs;
      if (lifetimeMs) await renewCards(db, id, lifetimeMs);
    }
  });
}

/** A message is found again until its successor has been sent, but it gets only one job. */
async function renewCards(db: Database, connectorId: number, lifetimeMs: number): Promise<void> {
  const expiresAt = sql`sent_at + ${milliseconds(lifetimeMs)}`;
  // The successor of a message that expired before a restore may have been sent after the backup.
  const expired = await db.query<{ id: number; isInDoubt: boolean }>(sql`
    select newest.id, coalesce(${expiresAt} < (select restored_at from zenith_bus.installation), false) as is_in_doubt
    from zenith_bus.cards card, lateral (
      select id, connector_id, sent_at from zenith_bus.chat_messages
      where card_id = card.id and not is_void and receipts <> '{}' order by id desc limit 1) newest
    where card.state = 'open' and in_chat and connector_id = ${connectorId} and ${expiresAt} < now()`);
  for (const inDoubt of [false, true]) {
    const ids = expired.filter(({ isInDoubt }) => isInDoubt === inDoubt).map(({ id }) => id);
    for (const batch of inBatches(ids, BATCH_SIZE))
      await db.transaction((tx) =>
        resendChatMessages(tx, sql`id = any (${batch})`, inDoubt ? 'other_key' : undefined, RENEWAL),
      );
  }
}
