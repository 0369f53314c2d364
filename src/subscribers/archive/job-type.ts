// Makes one PDF for each finished instance whose definition asks for it, and never replaces it.

import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { startThread } from '../../base/built.ts';
import { codeOf } from '../../base/errors.ts';
import { nextSlice } from '../../base/event-loop.ts';
import { MIB } from '../../base/memory.ts';
import { one, type Queryable } from '../../db/database.ts';
import { cleanText, sql, values } from '../../db/sql.ts';
import type { InstanceKey } from '../../events/dispatched.ts';
import { type Result, resultOf } from '../../events/endings.ts';
import { instanceEvent } from '../../events/schema.ts';
import { measureTasks } from '../../events/sizes.ts';
import { readTasks } from '../../events/tasks.ts';
import type { Job, JobType } from '../../jobs/job.ts';
import { parseExact } from '../../json/parse.ts';
import { failure, type Outcome } from '../../outbound/outcome.ts';
import { readPolicy } from '../notifications/policy.ts';
import { MAX_CELLS, MAX_HISTORY_BYTES, MAX_PAGES, TOO_MANY_PAGES } from './limits.ts';
import { composeSheet, type Sheet, TooManyCells } from './sheet.ts';

export const VERIFY_PATH = '/api/workflows/print-verify';

const RENDER_DEADLINE_MS = 5 * 60 * 1000;

interface ArchiveSettings {
  publicUrl?: string;
  timeZone: string;
}

interface Ending extends InstanceKey {
  decidedAt: Date;
  body: string;
  archived: boolean;
}

export function archiveJobType(db: Queryable, settings: ArchiveSettings): JobType {
  return {
    name: 'print_archive',
    pool: 'archives',
    queues: () => ['workflow-print-archive'],
    prepare: async () => (job) => archive(db, settings, job).catch(outcomeOfLimit),
  };
}

function over(limit: number, what: string): Outcome {
  return failure('permanent', 'too_large', `An approval sheet may have at most ${limit.toLocaleString('en')} ${what}`);
}

function outcomeOfLimit(error: unknown): Outcome {
  if (error instanceof TooManyCells) return over(MAX_CELLS, 'cells');
  if (codeOf(error) === TOO_MANY_PAGES) return over(MAX_PAGES, 'pages');
  throw error;
}

async function archive(db: Queryable, { publicUrl, timeZone: zone }: ArchiveSettings, job: Job): Promise<Outcome> {
  const { body, archived, decidedAt, ...key } = await one<Ending>(
    db,
    sql`select tenant_id, instance_id, occurred_at as decided_at, body, exists (
          select from zenith_bus.archives
          where (instance_id, tenant_id) = (event.instance_id, event.tenant_id)) as archived
        from zenith_bus.events event where seq = ${job.eventSeq}`,
  );
  if (archived) return failure('skipped', 'already_archived', 'The instance already has its approval sheet');
  // The sheet is never replaced, so it must not be made with a QR code that leads nowhere.
  if (!publicUrl) {
    return failure('permanent', 'no_public_url', 'Set ZENITH_PUBLIC_URL (publicUrl) for the QR code, then retry');
  }

  if ((await measureTasks(db, key)) > MAX_HISTORY_BYTES) return over(MAX_HISTORY_BYTES / MIB, 'MiB of history');
  const [tasks, { locale }] = [await readTasks(db, key), await readPolicy(db, key.tenantId)];
  await nextSlice(key.tenantId);
  const { type, instance } = instanceEvent.parse(parseExact(body));
  const token = randomBytes(18).toString('base64url');
  const facts = { result: resultOf({ type }) as Result, decidedAt };
  const createdAt = new Date();
  const pdf = await render(
    composeSheet({
      ...facts,
      instanceId: key.instanceId,
      instance,
      archivedAt: createdAt,
      tasks,
      verifyUrl: `${publicUrl.replace(/\/$/, '')}${VERIFY_PATH}/${token}`,
      locale,
      zone,
    }),
  );

  const serialNo = instance.serialNo && cleanText(instance.serialNo);
  const row = {
    ...key,
    ...facts,
    token,
    title: cleanText(instance.title),
    serialNo,
    createdAt,
    sha256: hash('sha256', pdf),
    pdf,
  };
  await db.query(sql`insert into zenith_bus.archives ${values(row)} on conflict do nothing`);
  return { kind: 'delivered' };
}

async function render(sheet: Sheet): Promise<Buffer> {
  const thread = startThread('subscribers/archive/render.js', sheet);
  try {
    const [pdf] = await once(thread, 'message', { signal: AbortSignal.timeout(RENDER_DEADLINE_MS) });
    return Buffer.from(pdf);
  } finally {
    await thread.terminate();
  }
}
