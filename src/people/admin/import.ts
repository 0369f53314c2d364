// Imports recipients from a spreadsheet. Either every row is applied or none is.

import { once } from 'node:events';
import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { lockResource } from '../../access/resource.ts';
import { type Caller, resolveTenant } from '../../api/caller.ts';
import { nameSchemas } from '../../api/components.ts';
import { flag, storedText } from '../../api/fields.ts';
import { hostId } from '../../api/host-id.ts';
import { tenantQuery } from '../../api/paging.ts';
import { type Route, route } from '../../api/route.ts';
import { validate } from '../../api/validate.ts';
import { limitHeavyRequests } from '../../base/budget.ts';
import { inBatches } from '../../base/collections.ts';
import { BusError, codeOf, invalidField, invalidInput, tooLarge } from '../../base/errors.ts';
import { Slice } from '../../base/event-loop.ts';
import { MIB } from '../../base/memory.ts';
import { startThread } from '../../base/package.ts';
import { oneLine, type Text, text } from '../../base/text.ts';
import type { Database, Queryable, Writable } from '../../db/database.ts';
import {
  type Comparison,
  type Contact,
  checkMayChangeChatIds,
  compareRecipients,
  contact,
  listUsersWithNewChatId,
  loadContactChecker,
  recipientResource,
  writeRecipients,
} from './save.ts';
import type { StaffList, StaffRow, ThreadReply } from './staff-file/staff-list.ts';

const MAX_FILE_BYTES = 16 * MIB;
const READER_HEAP_MB = 768;
const READ_DEADLINE_MS = 60_000;
const BATCH_SIZE = 2_000;
const MAX_AUDITED_IDS = 1_000;

const READERS_BUSY = text('Other files are being imported. Try again shortly.', '正在导入其他文件，请稍后重试。');

const entry = contact.extend({ userId: hostId });

const importedRow = z.object({
  sheet: z.string().nullable(),
  row: z.int(),
  userId: z.string().nullable(),
  action: z.enum(['add', 'change', 'refuse']),
  /** The new values of the fields that change. */
  fields: z.record(z.string(), z.string()),
  problem: z.string().nullable(),
});

export const importResult = z.object({
  applied: z.boolean(),
  added: z.int(),
  changed: z.int(),
  unchanged: z.int(),
  refused: z.int(),
  /** How a CSV file was decoded. */
  encoding: z.string().nullable(),
  /** The heading that was taken for each field. */
  columns: z.record(z.string(), z.string()),
  /** The headings of the columns that were not read, up to 100. */
  unusedColumns: z.array(z.string()),
  /** Refused rows come first. Unchanged rows are left out. */
  rows: z.array(importedRow),
});
nameSchemas({ ImportResult: importResult });

type Accepted = StaffRow & { change: Contact & { userId: string } };
type Refused = StaffRow & { reason: Text };

export function importRoute(db: Database): Route {
  const withinLimit = limitHeavyRequests(READERS_BUSY);
  return route({
    method: 'POST',
    path: '/api/workflows/recipients/import',
    name: 'importRecipients',
    summary: 'Create or change the recipients that a CSV or Excel file lists, all or none',
    access: 'workflow:notification:edit',
    query: tenantQuery.extend({ dryRun: flag.default(false), encoding: storedText(32).optional() }),
    rawBodyBytes: MAX_FILE_BYTES,
    consumes: 'application/octet-stream',
    reply: importResult,
    async handle({ caller, query, bytes, locale }) {
      const tenantId = resolveTenant(caller, query.tenantId);
      const { rows, ...layout } = await withinLimit(tenantId, () => readOnThread(bytes, query.encoding));
      const { accepted, refused } = await checkRows(db, tenantId, rows);
      if (refused.length > 0 && !query.dryRun) throw rowsRefusedError(refused);
      const comparisons = query.dryRun
        ? await compareInBatches(db, tenantId, accepted, (compared) =>
            checkMayChangeChatIds(db, caller, tenantId, compared),
          )
        : await db.transaction((tx) => applyImport(tx, caller, tenantId, accepted));

      const changes = comparisons.flatMap(({ after, isNew, fields }, index) => {
        const { sheet, row } = accepted[index] as Accepted;
        const values = Object.fromEntries(fields.map((field) => [field, after[field] ?? '']));
        const action = isNew ? ('add' as const) : ('change' as const);
        return isNew || fields.length > 0
          ? [{ sheet, row, userId: after.userId, action, fields: values, problem: null }]
          : [];
      });
      const refusals = refused.map(({ sheet, row, cells, reason }) => ({
        sheet,
        row,
        userId: cells.userId?.slice(0, 128) ?? null,
        action: 'refuse' as const,
        fields: {},
        problem: reason[locale],
      }));
      return {
        applied: !query.dryRun,
        ...countChanges(comparisons),
        refused: refused.length,
        ...layout,
        rows: [...refusals, ...changes],
      };
    },
  });
}

async function readOnThread(file: Uint8Array, encoding: string | undefined): Promise<StaffList> {
  const thread = startThread('people/admin/staff-file/staff-list.js', { file, encoding }, READER_HEAP_MB);
  try {
    const [reply] = (await once(thread, 'message', { signal: AbortSignal.timeout(READ_DEADLINE_MS) })) as [ThreadReply];
    if ('refusal' in reply) throw new BusError(...reply.refusal);
    return reply;
  } catch (error) {
    if (codeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY' && codeOf(error) !== 'ABORT_ERR') throw error;
    throw tooLarge(
      text('The file has too many cells. Save it as CSV, or split it.', '文件单元格过多，请另存为 CSV 或拆分。'),
    );
  } finally {
    await thread.terminate();
  }
}

async function checkRows(
  db: Queryable,
  tenantId: string,
  rows: StaffRow[],
): Promise<{ accepted: Accepted[]; refused: Refused[] }> {
  const check = await loadContactChecker(db, tenantId);
  const [accepted, refused] = [new Map<string, Accepted>(), [] as Refused[]];
  const slice = new Slice();
  for (const row of rows) {
    if (slice.isOver()) await slice.next(tenantId);
    try {
      const change = check(validate(entry, normalizeRow(row)));
      const earlier = accepted.get(change.userId);
      if (!earlier) accepted.set(change.userId, { ...row, change });
      else if (JSON.stringify(earlier.change) !== JSON.stringify(change)) {
        const position = describePosition(earlier);
        throw invalidField(
          'userId',
          text(`is also in ${position.en}, with other details`, `与${position['zh-CN']}重复，且内容不同`),
        );
      }
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      refused.push({ ...row, reason: error.text });
    }
  }
  return { accepted: [...accepted.values()], refused };
}

const LANGUAGES: [RegExp, string][] = [
  [/^(zh([-_](cn|hans))?|cn|chinese|中文|简体(中文)?|汉语)$/i, 'zh-CN'],
  [/^(en([-_]\w\w)?|english|英文|英语)$/i, 'en'],
];
/** Excel shows a long number as 1.38E+10, and saves it so. Other tools write 1001.0 or 1,001. */
const REFORMATTED = /^\d([.,]\d+)?e\+\d+$|^\d+[.,]0+$|^\d{1,3}(,\d{3})+$/i;
const FORMULA_ERROR = /^#(REF!|VALUE!|NAME\?|DIV\/0!|NUM!|NULL!)$/;

/** Refuses a row whose cells a spreadsheet program has damaged, and normalizes the rest. */
function normalizeRow({ cells, problem }: StaffRow): object {
  if (problem) throw invalidField(problem.path, problem.text);
  for (const [field, cell] of Object.entries(cells)) {
    if (cell.includes('\ufffd'))
      throw invalidField(
        field,
        text(
          'is in another encoding; save the file as UTF-8, or name its encoding',
          '编码无法识别，请另存为 UTF-8 或指定编码',
        ),
      );
    if (FORMULA_ERROR.test(cell))
      throw invalidField(field, text(`has the formula error ${cell}`, `是公式错误 ${cell}`));
    if (field === 'userId' && /^\d{1,3}(\s\d{3})+$/.test(cell))
      throw invalidField(field, text(`"${cell}" has spaces among its digits`, `“${cell}”的数字中有空格`));
    if (field === 'name' || !REFORMATTED.test(cell)) continue;
    throw invalidField(
      field,
      text(
        `"${cell}" has been rewritten as a number; make the column text and fill it in again`,
        `“${cell}”已被当作数值改写，请把该列设为文本后重新填写`,
      ),
    );
  }
  if (cells.userId && Object.keys(cells).length === 1) {
    throw invalidField(
      '',
      text('has an id and nothing else; if it is a note, delete the row', '该行只有工号；如果是备注，请删除该行'),
    );
  }
  const { userId, name, email, locale } = cells;
  return {
    ...cells,
    name: name && oneLine(name, name.length),
    // A Chinese keyboard may type these as full-width characters.
    userId: userId?.normalize('NFKC'),
    email: email?.normalize('NFKC'),
    locale: LANGUAGES.find(([pattern]) => pattern.test(locale ?? ''))?.[1] ?? locale,
  };
}

function describePosition({ sheet, row }: StaffRow): Text {
  return sheet === null
    ? text(`row ${row}`, `第 ${row} 行`)
    : text(`row ${row} of "${sheet}"`, `“${sheet}”第 ${row} 行`);
}

function rowsRefusedError(refused: Refused[]): BusError {
  const issues = refused.map((row) => {
    const position = describePosition(row);
    return { path: '', text: text(`${position.en}: ${row.reason.en}`, `${position['zh-CN']}：${row.reason['zh-CN']}`) };
  });
  return invalidInput(issues, 'rows_refused');
}

async function compareInBatches(
  db: Queryable,
  tenantId: string,
  rows: Accepted[],
  onBatch: (compared: Comparison[]) => Promise<void>,
): Promise<Comparison[]> {
  const comparisons: Comparison[] = [];
  for (const batch of inBatches(rows, BATCH_SIZE)) {
    const compared = await compareRecipients(
      db,
      batch.map(({ change }) => ({ ...change, tenantId })),
    );
    await onBatch(compared);
    comparisons.push(...compared);
  }
  return comparisons;
}

async function applyImport(tx: Writable, caller: Caller, tenantId: string, rows: Accepted[]): Promise<Comparison[]> {
  await lockResource(tx, recipientResource, [tenantId]);
  const comparisons = await compareInBatches(tx, tenantId, rows, (compared) =>
    writeRecipients(tx, caller, tenantId, compared),
  );
  const changedChatIds = listUsersWithNewChatId(comparisons);
  const details = {
    ...countChanges(comparisons),
    chatIdsChanged: changedChatIds.length,
    chatIdsChangedFor: changedChatIds.slice(0, MAX_AUDITED_IDS),
  };
  await audit(tx, caller, 'recipient.import', { id: '', tenantId }, details);
  return comparisons;
}

function countChanges(comparisons: Comparison[]): Record<'added' | 'changed' | 'unchanged', number> {
  const added = comparisons.filter(({ isNew }) => isNew).length;
  const changed = comparisons.filter(({ isNew, fields }) => !isNew && fields.length > 0).length;
  return { added, changed, unchanged: comparisons.length - added - changed };
}
