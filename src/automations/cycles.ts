import { groupBy } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import { text } from '../base/text.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { type AutomationRow, parseActions } from './schema.ts';

/**
 * Refuses a tenant's rules, as just saved, if creating an instance of this definition would lead to creating
 * another, for ever. Call it under the resource's lock, since two saves at once could each add half of a circle.
 */
export async function checkNoCircle(tx: Queryable, tenantId: string, definitionId: string): Promise<void> {
  const rows = await tx.query<AutomationRow>(
    sql`select * from zenith_bus.automations
        where tenant_id = ${tenantId} and trigger = 'created' and status = 'enabled'`,
  );
  const rulesOf = groupBy(rows, (row) => row.definitionId);

  const routes = new Map([[definitionId, [definitionId]]]);
  for (const [from, route] of routes) {
    for (const action of (rulesOf.get(from) ?? []).flatMap(parseActions)) {
      if (action.type !== 'startWorkflow') continue;
      const to = String(action.definitionId);
      const circle = [...route, to].join(' → ');
      if (to === definitionId) {
        throw invalidField(
          'actions',
          text(
            `these definitions would start each other for ever: ${circle}`,
            `这些流程会无限循环地互相发起：${circle}`,
          ),
          'circular_rules',
        );
      }
      if (!routes.has(to)) routes.set(to, [...route, to]);
    }
  }
}
