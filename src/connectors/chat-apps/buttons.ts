// Who may change a connector with approve buttons. Anyone who can change where a card goes, or how a press is
// verified, could approve as somebody else.
import { isDeepStrictEqual } from 'node:util';
import { type Caller, can } from '../../api/caller.ts';
import { forbidden } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { Cipher } from '../../secrets/cipher.ts';
import { type ConnectorRow, openConnector } from '../connector.ts';

const PERMISSION = 'workflow:approval:configure';

interface Settings {
  config: object;
  credentials: object;
}

export function hasButtons(connector: { config: unknown } | undefined): boolean {
  return (connector?.config as { approveButtons?: boolean } | undefined)?.approveButtons === true;
}

export function checkMayConfigureApprovals(caller: Caller, field: string): void {
  if (can(caller, PERMISSION)) return;
  throw forbidden(
    text(
      `With approve buttons on, a change of ${field} needs the permission ${PERMISSION}.`,
      `开启审批按钮时，修改 ${field} 需要 ${PERMISSION} 权限。`,
    ),
  );
}

/**
 * Turning buttons on, or changing a connector that has them, needs the permission. Any editor may turn them off and
 * then change the connector, so such a change invalidates the buttons of the cards that were already sent.
 */
export async function guardButtons(
  tx: Queryable,
  cipher: Cipher,
  { caller, before }: { caller: Caller; before?: ConnectorRow },
  after: Settings,
): Promise<void> {
  const changed = before && findChangedPart(cipher, before, after);
  if (before && hasButtons(before)) {
    if (changed) checkMayConfigureApprovals(caller, changed);
  } else if (hasButtons(after)) {
    checkMayConfigureApprovals(caller, 'config.approveButtons');
  } else if (changed) {
    await tx.query(sql`update zenith_bus.connectors set cards_valid_from = clock_timestamp() where id = ${before.id}`);
  }
}

/** A change of `approveButtons` itself does not count, nor does one between two kinds of empty value. */
function findChangedPart(cipher: Cipher, before: ConnectorRow, after: Settings): keyof Settings | undefined {
  const comparable = (config: object): object =>
    Object.fromEntries(Object.entries(config).filter(([name, value]) => value && name !== 'approveButtons'));
  if (!isDeepStrictEqual(comparable(after.config), comparable(before.config))) return 'config';
  return isDeepStrictEqual(after.credentials, openConnector(before, cipher)?.credentials) ? undefined : 'credentials';
}
