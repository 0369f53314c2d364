// Saves recipients: one, a list or the rows of a spreadsheet.

import { z } from 'zod';
import type { Resource } from '../../access/resource.ts';
import type { Caller } from '../../api/caller.ts';
import { blankAsNull, locale, storedText } from '../../api/fields.ts';
import { invalidField } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import { chatRulesOf } from '../../connectors/chat-apps/apps.ts';
import { checkMayConfigureApprovals } from '../../connectors/chat-apps/buttons.ts';
import { chatId, NOT_ONE_PERSON } from '../../connectors/chat-apps/rules.ts';
import { readConnectors } from '../../connectors/connector.ts';
import { emailAddress } from '../../connectors/email/type.ts';
import { loadPhoneParser } from '../../connectors/sms/phone.ts';
import type { Queryable, Writable } from '../../db/database.ts';
import { replacing, sql, valuesOfEach } from '../../db/sql.ts';
import { voidChatMessages } from '../chat/updates.ts';
import { areButtonsOn, readPolicy } from '../directory/policy.ts';
import { type Recipient, readRecipients } from '../directory/recipients.ts';
import { type UserKey, userKey } from '../directory/user.ts';

export const contact = z
  .object({
    name: blankAsNull(storedText(128)),
    email: blankAsNull(emailAddress),
    phone: blankAsNull(storedText(32)),
    chatId: blankAsNull(chatId),
    locale: blankAsNull(locale),
  })
  .partial();
export type Contact = z.output<typeof contact>;
const FIELDS = Object.keys(contact.shape) as (keyof Contact)[];

export const recipientResource: Resource<Recipient, Contact & { tenantId?: string | null }> = {
  name: 'recipient',
  noun: text('recipient', '接收人'),
  table: 'recipients',
  nameColumn: 'user_id',
  export: ({ name, email, phone, chatId, locale }) => ({ name, email, phone, chatId, locale }),
  unaudited: ['name', 'email', 'phone', 'chatId'],
  async apply(tx, { caller, tenantId, name: userId, change }) {
    const check = await loadContactChecker(tx, tenantId);
    const user = { tenantId, userId };
    await writeRecipients(tx, caller, tenantId, await compareRecipients(tx, [{ ...check(change), ...user }]));
    return (await readRecipients(tx, [user])).get(userKey(user)) as Recipient;
  },
  async remove(tx, { tenantId, userId }) {
    await tx.query(sql`delete from zenith_bus.recipients where tenant_id = ${tenantId} and user_id = ${userId}`);
    await voidChatMessages(tx, tenantId, [userId]);
  },
};

/**
 * Returns a function that checks a contact against the tenant's policy and normalizes its phone number. In an error,
 * `pathPrefix` goes before the field's name.
 */
export async function loadContactChecker(
  db: Queryable,
  tenantId: string,
): Promise<<Given extends Contact>(given: Given, pathPrefix?: string) => Given> {
  const { phoneRegion, chatConnectorId } = await readPolicy(db, tenantId);
  const [chatApp] = (await readConnectors(db, [chatConnectorId])).values();
  const parsePhone = await loadPhoneParser();
  return (given, pathPrefix = '') => {
    if (given.chatId && chatApp && !chatRulesOf(chatApp)?.isOnePerson(given.chatId))
      throw invalidField(`${pathPrefix}chatId`, NOT_ONE_PERSON);
    return given.phone ? { ...given, phone: parsePhone(given.phone, phoneRegion, `${pathPrefix}phone`) } : given;
  };
}

export interface Comparison {
  after: UserKey & Contact;
  isNew: boolean;
  /** The fields that change. */
  fields: (keyof Contact)[];
}

/** Compares changes with the stored recipients. No two changes may be for the same user. */
export async function compareRecipients(db: Queryable, changes: (UserKey & Contact)[]): Promise<Comparison[]> {
  const stored = await readRecipients(db, changes);
  return changes.map((change) => {
    const before = stored.get(userKey(change));
    const fields = FIELDS.filter((field) => change[field] !== undefined && change[field] !== (before?.[field] ?? null));
    const given = Object.fromEntries(fields.map((field) => [field, change[field]]));
    return { after: { ...before, tenantId: change.tenantId, userId: change.userId, ...given }, isNew: !before, fields };
  });
}

export function listUsersWithNewChatId(comparisons: Comparison[]): string[] {
  return comparisons.filter(({ fields }) => fields.includes('chatId')).map(({ after }) => after.userId);
}

/**
 * While approve buttons are on, whoever sets a user's chat id could approve as that user, so that needs a further
 * permission.
 */
export async function checkMayChangeChatIds(
  db: Queryable,
  caller: Caller,
  tenantId: string,
  comparisons: Comparison[],
): Promise<void> {
  if (listUsersWithNewChatId(comparisons).length > 0 && (await areButtonsOn(db, tenantId)))
    checkMayConfigureApprovals(caller, 'chatId');
}

/**
 * Writes one tenant's new and changed recipients. The caller must hold the resource's lock from the comparison until
 * the commit.
 */
export async function writeRecipients(
  tx: Writable,
  caller: Caller,
  tenantId: string,
  comparisons: Comparison[],
): Promise<void> {
  await checkMayChangeChatIds(tx, caller, tenantId, comparisons);
  const rows = comparisons.filter(({ isNew, fields }) => isNew || fields.length > 0).map(({ after }) => after);
  if (rows.length === 0) return;
  const types = Object.fromEntries(['tenantId', 'userId', ...FIELDS].map((field) => [field, 'text']));
  await tx.query(sql`
    insert into zenith_bus.recipients ${valuesOfEach(rows, types)}
    on conflict (tenant_id, user_id) do update set ${replacing(FIELDS)}, updated_at = now()`);
  const changedChatIds = listUsersWithNewChatId(comparisons.filter(({ isNew }) => !isNew));
  if (changedChatIds.length > 0) await voidChatMessages(tx, tenantId, changedChatIds);
}
