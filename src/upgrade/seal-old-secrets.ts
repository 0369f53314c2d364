// The part of migration 016 that needs the encryption key. It runs once, before anything reads these rows.

import { chainUrlsAad, type FrozenRule } from '../automations/chain.ts';
import { type AutomationRow, parseActions } from '../automations/schema.ts';
import { maskUrls, ruleUrlsAad } from '../automations/urls.ts';
import type { Queryable } from '../db/database.ts';
import { readInBatches } from '../db/database.ts';
import { assignments, type Condition, equals, type Sql, sql, table } from '../db/sql.ts';
import { removeStoredListeners } from '../events/listeners.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import type { Cipher } from '../secrets/cipher.ts';
import { aadFor } from '../secrets/sealed-columns.ts';
import type { SubscriptionRow } from '../subscriptions/schema.ts';
import { sealPreviousSecrets, sealUrls } from '../subscriptions/secrets.ts';

const FETCH_ROWS = 50;

export async function sealOldSecrets(tx: Queryable, cipher: Cipher): Promise<void> {
  // The update's row lock makes a second process wait, and then find the work done.
  const [claimed] = await tx.query(
    sql`update zenith_bus.installation set old_secrets_sealed = true where not old_secrets_sealed returning id`,
  );
  if (!claimed) return;
  async function forEachRow<Row>(query: Sql, rewrite: (row: Row) => Promise<unknown>): Promise<void> {
    for await (const rows of readInBatches<Row>(tx, query, FETCH_ROWS)) for (const row of rows) await rewrite(row);
  }
  const update = (name: string, fields: object, where: Condition): Promise<unknown> =>
    tx.query(sql`update ${table(name)} set ${assignments(fields)} where ${where}`);

  await forEachRow<SubscriptionRow>(sql`select * from zenith_bus.subscriptions where deleted_at is null`, (row) => {
    const secret = cipher.open(row.previousSecret, aadFor('subscriptions.previous_secret', row.id));
    const previous = secret ? [{ secret, until: row.previousSecretUntil?.getTime() ?? 0 }] : [];
    const fields = { ...sealUrls(row.id, row, cipher), ...sealPreviousSecrets(row.id, previous, cipher) };
    return update('subscriptions', fields, equals('id', row.id));
  });

  await forEachRow<AutomationRow>(sql`select * from zenith_bus.automations where strpos(actions, '?') > 0`, (row) => {
    const { actions, urls } = maskUrls(row.id, parseActions(row), cipher);
    const fields = {
      actions: stringifyExact(actions),
      urls: cipher.sealJson(urls, ruleUrlsAad(row.id)),
    };
    return update('automations', fields, equals('id', row.id));
  });

  const chains = sql`select event_seq, rules from zenith_bus.automation_chains where strpos(rules, '?') > 0`;
  await forEachRow<{ eventSeq: number; rules: string }>(chains, ({ eventSeq, rules }) => {
    const masked = (parseExact(rules) as FrozenRule[]).map((rule) => ({
      ...rule,
      ...maskUrls(rule.id, rule.actions, cipher),
    }));
    const fields = {
      rules: stringifyExact(masked.map((rule) => ({ ...rule, urls: undefined }))),
      urls: cipher.sealJson(
        masked.map((rule) => rule.urls),
        chainUrlsAad(eventSeq),
      ),
    };
    return update('automation_chains', fields, equals('event_seq', eventSeq));
  });

  // Events from SQL that were nested too deep kept their listeners.
  const invalid = sql`
    select seq from zenith_bus.events where unchecked is not null
      and exists (select from zenith_bus.workflow_jobs where event_seq = seq and error_code = 'invalid_event')`;
  await forEachRow<{ seq: number }>(invalid, ({ seq }) => removeStoredListeners(tx, seq));
}
