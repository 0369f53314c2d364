// Builds the export of an instance, a zip for an auditor. It is streamed, so its size is not limited by memory.

import { createHash } from 'node:crypto';
import { makeZip } from 'client-zip';
import type { z } from 'zod';
import { type Caller, can, visibleTo } from '../../api/caller.ts';
import { readEvents } from '../../approvals/store.ts';
import { groupBy } from '../../base/collections.ts';
import type { Locale } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { type Sql, sql } from '../../db/sql.ts';
import { type InstanceKey, isOfInstance } from '../../events/opened.ts';
import { type attemptView, jobDetail, readJobs } from '../../jobs/views.ts';
import { stringifyExact } from '../../json/raw.ts';
import { notificationLogEntry, readNotificationLog } from '../../people/notices/log.ts';
import { sentBodySql } from '../../requests/bodies.ts';
import { readPdf, type StoredSheet } from '../../sheets/store.ts';
import { formatOfBody } from '../../templates/body.ts';
import { sheetFileName } from './export-page.ts';

const PAGE_ROWS = 200;
/** The job types that the permissions for deliveries and notifications cover. Other types need `workflow:job:view`. */
const SEND_JOB_TYPES = ['webhook_delivery', 'message_send'];

type Chunks = Iterable<string | Buffer> | AsyncIterable<string | Buffer>;

export interface ExportSource {
  caller: Caller;
  instance: InstanceKey;
  locale: Locale;
  page: string;
  history: string;
  sheets: StoredSheet[];
}

export function streamExportZip(db: Queryable, source: ExportSource): ReadableStream<Uint8Array> {
  return makeZip(withHashes(generateFiles(db, source)));
}

async function* generateFiles(db: Queryable, source: ExportSource): AsyncGenerator<[name: string, content: Chunks]> {
  yield ['index.html', [source.page]];
  yield ['history.json', [source.history]];
  let number = 0;
  for await (const events of readEvents(db, isOfInstance(source.instance))) {
    for (const { type, body } of events) {
      number += 1;
      yield [`events/${String(number).padStart(4, '0')}-${type}.json`, [body]];
    }
  }
  yield ['deliveries.json', streamJsonArray((after) => readDeliveries(db, source, after))];
  yield* generateSentBodies(db, source);
  yield [
    'notifications.json',
    streamJsonArray(async (after) => {
      const entries = await readNotificationLog(
        db,
        source.instance,
        sql`id > ${after} order by id limit ${PAGE_ROWS}`,
        source.locale,
      );
      return entries.map((entry) => notificationLogEntry.parse(entry));
    }),
  ];
  for (const sheet of source.sheets) yield [sheetFileName(sheet), [await readPdf(db, sheet)]];
}

/** Each body that a template made, named by its job and by the first attempt that sent it. */
async function* generateSentBodies(db: Queryable, source: ExportSource): AsyncGenerator<[string, Chunks]> {
  const sent = await db.query<{ jobId: number; attemptId: number }>(sql`
    select job_id, attempt_id from zenith_bus.workflow_jobs job join zenith_bus.sent_bodies on job_id = job.id
    where ${isExported(source)} and ${visibleTo(source.caller, 'job.tenant_id')} and body is not null order by job_id + 0, attempt_id`);
  for (const { jobId, attemptId } of sent) {
    const [{ body } = {}] = await db.query<{ body: string | null }>(
      sql`select ${sentBodySql(sql`${jobId}`, sql`${attemptId}`)} as body`,
    );
    if (body) yield [`sent/${jobId}-${attemptId}.${formatOfBody(body).replace('form', 'txt')}`, [body]];
  }
}

function isExported({ caller, instance }: ExportSource): Sql {
  return sql`(${can(caller, 'workflow:job:view')} or job.job_type = any (${SEND_JOB_TYPES}))
    and job.event_seq in (select seq from zenith_bus.events where ${isOfInstance(instance)})`;
}

async function readDeliveries(db: Queryable, source: ExportSource, after: number): Promise<{ id: number }[]> {
  const condition = sql`job.id + 0 > ${after} and ${isExported(source)}`;
  // `+ 0` stops the planner from walking the primary key of all jobs, so that it starts from the instance's events.
  const jobs = await readJobs(db, source.caller, condition, sql`order by job.id + 0 limit ${PAGE_ROWS}`);
  const attempts = await db.query<z.input<typeof attemptView> & { jobId: number }>(sql`
    select * from zenith_bus.workflow_job_executions where job_id = any (${jobs.map(({ id }) => id)}) order by id`);
  const attemptsByJob = groupBy(attempts, ({ jobId }) => jobId);
  return jobs.map((job) => jobDetail.parse({ ...job, attempts: attemptsByJob.get(job.id) ?? [] }));
}

/** Streams a JSON array with one row on each line. */
async function* streamJsonArray(readAfter: (id: number) => Promise<{ id: number }[]>): AsyncGenerator<string> {
  yield '[';
  for (let after = 0; ; ) {
    const rows = await readAfter(after);
    const last = rows.at(-1);
    if (!last) break;
    yield `${after ? ',' : ''}\n${rows.map(stringifyExact).join(',\n')}`;
    after = last.id;
  }
  yield '\n]\n';
}

/** Passes the files through, and adds SHA256SUMS in the format that `sha256sum -c` reads. */
async function* withHashes(
  files: AsyncIterable<[string, Chunks]>,
): AsyncGenerator<{ name: string; input: string | AsyncIterable<Buffer> }> {
  let sums = '';
  async function* hashChunks(name: string, content: Chunks): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    for await (const chunk of content) {
      hash.update(chunk);
      yield Buffer.from(chunk);
    }
    sums += `${hash.digest('hex')}  ${name}\n`;
  }
  for await (const [name, content] of files) yield { name, input: hashChunks(name, content) };
  yield { name: 'SHA256SUMS', input: sums };
}
