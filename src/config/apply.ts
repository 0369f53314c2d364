// Applies a configuration file, through each resource's own checks and writes.
import { z } from 'zod';
import {
  auditAction,
  auditSave,
  diffRows,
  type Edit,
  lockResource,
  removeRow,
  type SlowCheck,
  writeRow,
} from '../access/resource.ts';
import { type Caller, checkAccess } from '../api/caller.ts';
import { shownTenant } from '../api/fields.ts';
import { validate } from '../api/validate.ts';
import { indexBy, unique } from '../base/collections.ts';
import { invalidField } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import type { Database, Writable } from '../db/database.ts';
import { equals, raw, sql } from '../db/sql.ts';
import { ConnectorCodes } from './connector-codes.ts';
import { type EntryList, locateApiError, withErrorPath } from './document.ts';
import { type AnyResource, type Entry, getResource, type Path, type Resources, type Row, readRows } from './kinds.ts';
import { toApiMasks } from './masks.ts';

export const configChange = z.object({
  action: z.enum(['create', 'update', 'delete']),
  kind: z.string(),
  tenantId: shownTenant,
  /** Null for the policy, which has no code. */
  code: z.string().nullable(),
  /** The fields that an update changes. A secret's change has no values. */
  fields: z.array(z.object({ field: z.string(), from: z.unknown().optional(), to: z.unknown().optional() })),
});
type Change = z.input<typeof configChange>;

interface ApplyResult {
  changes: Change[];
  warnings: { path: Path; text: Text }[];
}

interface ApplyRequest {
  caller: Caller;
  entryLists: EntryList[];
  prune: boolean;
  dryRun: boolean;
}

/**
 * Applies the file twice. The first pass is a rehearsal that is rolled back. It gives the plan and the slow checks,
 * which may wait on the network and so run between the two transactions.
 */
export async function applyConfig(db: Database, resources: Resources, request: ApplyRequest): Promise<ApplyResult> {
  const { rehearsal, slowChecks } = await db.transaction(async (tx) => {
    await tx.query(raw('savepoint rehearsal'));
    const pass = await new ApplyPass(tx, resources, request).run();
    // The checks are built before the rollback, because an entry may use a connector that the file creates.
    const checks = await buildSlowChecks(tx, pass.saved);
    await tx.query(raw('rollback to rehearsal'));
    return { rehearsal: pass, slowChecks: checks };
  });
  const warnings: ApplyResult['warnings'] = [];
  for (const { path, check } of slowChecks) {
    const found = await check().catch((error) => Promise.reject(locateApiError(path, error)));
    warnings.push(...found.map((reason) => ({ path, text: reason })));
  }
  const isDone = request.dryRun || rehearsal.changes.length === 0;
  const result = isDone ? rehearsal : await db.transaction((tx) => new ApplyPass(tx, resources, request).run());
  return { changes: result.changes, warnings: [...warnings, ...result.warnings] };
}

interface SavedEntry {
  path: Path;
  resource: AnyResource;
  edit: Edit<Row, Entry>;
}

async function buildSlowChecks(tx: Writable, saved: SavedEntry[]): Promise<{ path: Path; check: SlowCheck }[]> {
  const checks = [];
  for (const { path, resource, edit } of saved) {
    try {
      for (const check of (await resource.slowChecks?.(tx, edit)) ?? []) checks.push({ path, check });
    } catch (error) {
      throw locateApiError(path, error);
    }
  }
  return checks;
}

/** One pass over a file, in one transaction. */
class ApplyPass implements ApplyResult {
  readonly changes: Change[] = [];
  readonly warnings: ApplyResult['warnings'] = [];
  readonly saved: SavedEntry[] = [];

  constructor(
    private readonly tx: Writable,
    private readonly resources: Resources,
    private readonly request: ApplyRequest,
  ) {}

  async run(): Promise<this> {
    const { entryLists, prune } = this.request;
    const tenantIds = unique(entryLists.map(({ tenantId }) => tenantId));
    for (const kind of unique(entryLists.map((entryList) => entryList.kind)))
      await lockResource(this.tx, getResource(kind, this.resources), tenantIds);

    // Connectors are saved before the rows that use them, and deleted after. Other kinds are pruned first, so old rows
    // free their limits and unique fields for the new ones.
    const connectors = entryLists.filter(({ kind }) => kind.key === 'connectors');
    const others = entryLists.slice(connectors.length);
    for (const entryList of prune ? others : []) await this.#prune(entryList);
    for (const stage of [connectors, others]) {
      const codes = await ConnectorCodes.read(this.tx, tenantIds);
      for (const entryList of stage) await this.#saveEntries(entryList, codes);
    }
    for (const entryList of prune ? connectors : []) await this.#prune(entryList);
    return this;
  }

  #read({ kind, tenantId }: EntryList, codes?: string[]): Promise<Row[]> {
    const hasCode = codes && sql`${raw(kind.codeColumn ?? 'code')} = any (${codes})`;
    return readRows(this.tx, kind, getResource(kind, this.resources), equals('tenant_id', tenantId), hasCode);
  }

  async #saveEntries(entryList: EntryList, codes: ConnectorCodes): Promise<void> {
    const stored = indexBy(await this.#read(entryList, [...entryList.entries.keys()]), (row) => row.code);
    for (const [code, { fields, path }] of entryList.entries) {
      const apiFields = withErrorPath(path, () => {
        if ('tenantId' in fields) throw invalidField('tenantId', text('goes under tenants', '请写在 tenants 下'));
        return codes.fromFile(entryList.tenantId, fields);
      });
      try {
        const change = validate(entryList.kind.schema, apiFields);
        await this.#saveEntry(entryList, code, change, stored.get(code), path);
      } catch (error) {
        throw locateApiError(path, error);
      }
    }
  }

  /** Only the resource can tell whether an entry changes its row. So the entry is saved, and rolled back if not. */
  async #saveEntry(
    entryList: EntryList,
    code: string,
    given: Entry,
    before: Row | undefined,
    path: Path,
  ): Promise<void> {
    const [{ tx, request }, { kind, tenantId }] = [this, entryList];
    const resource = getResource(kind, this.resources);
    if (!before) checkAccess(request.caller, kind.access.create);
    const change = toApiMasks(kind, resource, given, before);
    const edit = {
      caller: request.caller,
      tenantId,
      name: kind.codeColumn ? code : '',
      before,
      kept: undefined,
      change,
      warnings: [],
    };

    await tx.query(raw('savepoint entry'));
    await writeRow(tx, resource, edit);
    const [row] = (await this.#read(entryList, [code])) as [Row];
    const fields = before ? diffRows(resource, before, row) : [];
    if (before && fields.length === 0) {
      await tx.query(raw('rollback to entry'));
      await tx.query(raw('release entry'));
      return;
    }
    await tx.query(raw('release entry'));
    await auditSave(tx, resource, edit, row);
    this.saved.push({ path, resource, edit });
    this.warnings.push(...edit.warnings.map((reason) => ({ path, text: reason })));
    this.changes.push({
      action: before ? 'update' : 'create',
      kind: kind.key,
      tenantId,
      code: kind.isSingle ? null : code,
      fields,
    });
  }

  async #prune(entryList: EntryList): Promise<void> {
    const [{ tx, request }, { kind, tenantId, entries, path }] = [this, entryList];
    const resource = getResource(kind, this.resources);
    for (const row of await this.#read(entryList)) {
      const code = String(row.code);
      if (entries.has(code)) continue;
      try {
        checkAccess(request.caller, kind.access.delete);
        if (kind.emptied) {
          await this.#saveEntry(entryList, code, kind.emptied, row, path);
          continue;
        }
        const key = kind.codeColumn ? { tenantId, name: code } : { id: Number(row.id) };
        await removeRow(tx, resource, request.caller, key, row);
        await auditAction(tx, resource, request.caller, key, 'delete', row);
        this.changes.push({ action: 'delete', kind: kind.key, tenantId, code, fields: [] });
      } catch (error) {
        throw locateApiError([...path, code], error);
      }
    }
  }
}
