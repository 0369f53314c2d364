// The doctor's check of sources. It reports the health that the service has noted, and calls no engine itself.
import type { z } from 'zod';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import { type HealthRow, SOURCES_WITH_HEALTH, showHealth } from '../../sources/health.ts';
import { SOURCES_PATH, type sourceHealth } from '../../sources/schema.ts';
import { type Finding, ok, warning } from './finding.ts';

const BEHIND_WARNING_SEC = 60;

export interface Source {
  id: number;
  name: string;
  tenantId: string | null;
  health: Pick<z.input<typeof sourceHealth>, 'state' | 'lastError' | 'problems' | 'behindSec'>;
}

export async function readSources(db: Queryable): Promise<Source[]> {
  const rows = await db.query<Omit<Source, 'health'> & HealthRow>(
    sql`select * from ${SOURCES_WITH_HEALTH} order by id`,
  );
  return rows.map((row) => ({ id: row.id, name: row.name, tenantId: row.tenantId, health: showHealth(row) }));
}

/** With `isStopped`, every polled source is behind, which says nothing about it. */
export function checkSources(sources: Source[], isStopped: boolean): Finding[] {
  const enabled = sources.filter(({ health }) => health.state !== 'disabled');
  const problems = enabled.flatMap((source) => checkSource(source, isStopped) ?? []);
  return problems.length > 0 ? problems : [ok(`${enabled.length} enabled, and none is failing.`)];
}

function checkSource({ id, name, tenantId, health }: Source, isStopped: boolean): Finding | undefined {
  const { lastError, problems, behindSec } = health;
  const subject = `Source ${id}, "${name}"${tenantId ? ` of tenant ${tenantId}` : ''},`;
  const test = `Test it in the console, or with POST ${SOURCES_PATH}/${id}/test.`;
  if (problems > 0) {
    return warning(
      `${subject} has instances that cannot be published: ${problems}. The last error: ${lastError}`,
      `GET ${SOURCES_PATH}/${id}/problems lists them. ${test}`,
    );
  }
  if (lastError) return warning(`${subject} is failing: ${lastError}`, test);
  if (isStopped || behindSec === null || behindSec <= BEHIND_WARNING_SEC) return undefined;
  return warning(
    `${subject} is ${Math.round(behindSec)} seconds behind its engine.`,
    `Check that a worker runs. ${test}`,
  );
}
