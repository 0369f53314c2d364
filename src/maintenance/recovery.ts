// After a restore, the host publishes again what came after the backup, and the bus cannot know what it has delivered.
// For as long as the recovery lasts, the outside writes of such events are parked: see `firstSend` in jobs/enqueue.ts.

import { z } from 'zod';
import { audit, INSTALLATION_TARGET } from '../access/audit.ts';
import { type Caller, checkAccess } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { shownTime } from '../api/fields.ts';
import { type Route, route } from '../api/route.ts';
import { conflict } from '../base/errors.ts';
import { text } from '../base/text.ts';
import { type Database, one, type Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { BackupHeader } from './backup.ts';

export const RECOVERY_PATH = '/api/recovery';

/** From this schema version on, operation keys are derived from the event, and so survive a restore. */
const FIRST_VERSION_WITH_DERIVED_KEYS = 15;

export const recoveryView = z.object({ recovering: z.boolean(), restoredAt: shownTime.nullable() });
nameSchemas({ Recovery: recoveryView });
type Recovery = z.input<typeof recoveryView>;

export async function startRecovery(tx: Queryable, { schemaVersion, createdAt }: BackupHeader): Promise<void> {
  // If the backup was made during a recovery, its targets may have been created again, with other operation keys.
  await tx.query(sql`
    update zenith_bus.installation
    set recovering = true, restored_at = now(), backed_up_at = ${createdAt},
      keys_survived = ${schemaVersion >= FIRST_VERSION_WITH_DERIVED_KEYS} and not recovering`);
  // After the backup, an unfinished job may have created others, such as a rule's next action or a dispatch's
  // deliveries. Marking its event parks those too. The value 'epoch' says that no target has kept its keys.
  await tx.query(sql`
    update zenith_bus.events
    set same_keys_before = least(same_keys_before, case when keys_survived then restored_at else 'epoch' end)
    from zenith_bus.installation
    where seq in (select event_seq from zenith_bus.job_queue)`);
}

/** Jobs that the recovery parked stay parked. */
export function endRecovery(db: Database, caller: Caller): Promise<Recovery> {
  return db.transaction(async (tx) => {
    const [ended] = await tx.query<Recovery>(
      sql`update zenith_bus.installation set recovering = false where recovering returning *`,
    );
    if (!ended) throw conflict('not_recovering', text('No recovery is under way.', '当前没有进行中的恢复。'));
    await audit(tx, caller, 'recovery.end', INSTALLATION_TARGET);
    return ended;
  });
}

export function recoveryRoutes(db: Database): Route[] {
  return [
    route({
      method: 'GET',
      path: RECOVERY_PATH,
      name: 'getRecovery',
      summary: 'Whether writes that may have been made before a restore are being parked',
      access: 'workflow:job:view',
      reply: recoveryView,
      handle: () => one<Recovery>(db, sql`select * from zenith_bus.installation`),
    }),
    route({
      method: 'POST',
      path: `${RECOVERY_PATH}/end`,
      name: 'endRecovery',
      summary: 'End the recovery, for a platform key that may retry jobs',
      access: 'platform',
      reply: recoveryView,
      handle({ caller }) {
        checkAccess(caller, 'workflow:job:retry');
        return endRecovery(db, caller);
      },
    }),
  ];
}
