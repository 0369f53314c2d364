// Makes the sheet of one ending, unless it has one that still agrees with the history.
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { approvalAt } from '../approvals/approval.ts';
import { readVersion } from '../approvals/instances.ts';
import { readHistory } from '../approvals/read-history.ts';
import { readLabels } from '../approvals/wording/form-labels.ts';
import { nextSlice } from '../base/event-loop.ts';
import { startThread } from '../base/package.ts';
import type { Queryable } from '../db/database.ts';
import { cleanText, sql, values } from '../db/sql.ts';
import type { InstanceKey } from '../events/opened.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import { readPolicy } from '../people/directory/policy.ts';
import { digestOf, entriesOfSheet } from './digest.ts';
import { composeSheet, type Sheet } from './sheet.ts';
import { listSheets } from './store.ts';

export const VERIFY_PATH = '/api/workflows/print-verify';

const RENDER_DEADLINE_MS = 5 * 60 * 1000;

export interface ArchiveOptions {
  publicUrl?: string;
  timeZone: string;
}

/** With `waitMs`, it first waits that long if the result has cut a task short, whose decision may be on its way. */
export async function makeSheet(
  db: Queryable,
  { publicUrl, timeZone: zone }: ArchiveOptions,
  key: InstanceKey,
  eventSeq: number,
  waitMs = 0,
): Promise<Outcome> {
  const [history, sheets] = [await readHistory(db, key), await listSheets(db, key)];
  const entries = entriesOfSheet(history.entries, eventSeq);
  const finished = entries?.findLast(({ id }) => id === eventSeq);
  const digest = digestOf(entries ?? []);
  if (!entries || !finished?.result || sheets.some((sheet) => sheet.eventSeq === eventSeq && sheet.digest === digest)) {
    return failure('skipped', 'already_archived', 'This ending of the instance already has its approval sheet');
  }
  // A sheet is never replaced, so it must not be made with a QR code that has no working address.
  if (!publicUrl) {
    return failure('permanent', 'no_public_url', 'Set ZENITH_PUBLIC_URL (publicUrl) for the QR code, then retry');
  }
  if (waitMs > 0 && entries.some(({ isInferred, round }) => isInferred && round === finished.round)) {
    return {
      ...failure('released', 'waiting_for_instance', 'Waits for decisions that may still arrive'),
      retryAfterMs: waitMs,
    };
  }

  const { locale } = await readPolicy(db, key.tenantId);
  const { state } = approvalAt(history.facts, eventSeq);
  const instance = await readVersion(db, { ...key, ...state });
  const labels = await readLabels(db, key, history.approval.state);
  await nextSlice(key.tenantId);
  const token = randomBytes(18).toString('base64url');
  const title = String(instance?.title ?? sheets.at(-1)?.title ?? `#${key.instanceId}`);
  const facts = { result: finished.result, decidedAt: finished.at, createdAt: new Date() };
  const { serialNo = sheets.at(-1)?.serialNo, initiatorId, definitionName } = state;
  const pdf = await renderOnThread(
    composeSheet({
      ...facts,
      title,
      number: serialNo || `#${key.instanceId}`,
      definitionName: definitionName ?? history.approval.state.definitionName,
      initiator: history.nameOf(initiatorId) ?? `#${initiatorId}`,
      history: { ...history, entries },
      supersedes: sheets.findLast(({ decidedAt, eventSeq: seq }) => seq === eventSeq || decidedAt <= finished.at),
      labels,
      verifyUrl: `${publicUrl.replace(/\/$/, '')}${VERIFY_PATH}/${token}`,
      locale,
      zone,
    }),
  );

  const names = { title: cleanText(title), serialNo: serialNo && cleanText(serialNo) };
  const row = {
    ...key,
    ...facts,
    ...names,
    version: sheets.length + 1,
    eventSeq,
    digest,
    token,
    sha256: hash('sha256', pdf),
    pdf,
  };
  // If another ending has taken this version number meanwhile, the insert fails and the job is retried.
  await db.query(sql`insert into zenith_bus.archives ${values(row)} on conflict (event_seq, digest) do nothing`);
  return { kind: 'delivered' };
}

async function renderOnThread(sheet: Sheet): Promise<Buffer> {
  const thread = startThread('sheets/render.js', sheet);
  try {
    const [pdf] = await once(thread, 'message', { signal: AbortSignal.timeout(RENDER_DEADLINE_MS) });
    return Buffer.from(pdf);
  } finally {
    await thread.terminate();
  }
}
