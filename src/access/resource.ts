// A resource is a kind of configuration. Every change to one is made here: under the resource's lock, on the row as it
// is then, and with an audit entry.

import { isDeepStrictEqual } from 'node:util';
import { type Caller, checkSameTenant, visibleTo } from '../api/caller.ts';
import { BusError, conflict } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { type Database, findOne, one, type Queryable, type Writable } from '../db/database.ts';
import { all, empty, equals, type Sql, sql, table } from '../db/sql.ts';
import { type AuditTarget, audit, diffValues, type FieldChange, fitsAuditLog, listSetFields } from './audit.ts';
import { type Creation, findCreated, recordCreation } from './creations.ts';
import { checkVersion } from './versions.ts';

export interface OwnedRow {
  tenantId: string;
  /** The row's name in a configuration file. Unlike its id, it is the same in every installation. */
  code?: string;
  version?: string;
}

/** Identifies a row by its generated id, or by its name in a tenant. With neither, the row is yet to be created. */
export type RowKey = { id: number } | { tenantId: string; name?: string };

export interface Edit<Row, Change> {
  caller: Caller;
  tenantId: string;
  /** The row's name, for a resource that has a `nameColumn`. Otherwise it is empty. */
  name: string;
  /** The stored row. It is undefined when the edit creates the row. */
  before: Row | undefined;
  /**
   * The row that supplies the fields which `change` omits. It is undefined for a new row, and when `change` replaces
   * the whole row, as an entry of a configuration file does.
   */
  kept: Row | undefined;
  change: Change;
  /** `apply` adds here anything that the person who saves the row should know. */
  warnings: Text[];
}

/** A check that may wait on the network, and so runs outside any transaction. It returns warnings. */
export type SlowCheck = () => Promise<Text[]>;

export interface Resource<Row extends OwnedRow, Change> {
  /** The target type in the audit log. */
  name: string;
  noun: Text;
  table: string;
  /** The column that holds a row's name. Without it, rows have a generated `id`. */
  nameColumn?: string;
  /** A condition that excludes soft-deleted rows. */
  exists?: Sql;
  maxPerTenant?: number;
  /** For rows that have a `code`: the text that a code is derived from when none is given. */
  codeSource?(row: Row): string;
  /** Builds the slow checks. They run before the saving transaction, so the row may still change after them. */
  slowChecks?(db: Queryable, edit: Edit<Row, Change>): Promise<SlowCheck[]>;
  /** Makes every other check, and writes the row. */
  apply(tx: Writable, edit: Edit<Row, Change>): Promise<Row>;
  /** Replaces the plain `delete` of the row. */
  remove?(tx: Writable, row: Row): Promise<void>;
  /** The fields that a user would set to make this row, with secrets masked. */
  export(row: Row): Record<string, unknown>;
  /** The exported fields whose values the audit log must not hold. */
  unaudited?: string[];
  /** The exported fields that are maps in which the order of keys matters. */
  ordered?: string[];
  /** The row's secrets, by field, so the audit log can say which have changed. */
  secrets?(row: Row): Record<string, unknown>;
  /** Marks users' own preferences. They are not audited, since any user could fill the log. */
  isPersonal?: boolean;
}

type AnyResource = Pick<
  Resource<OwnedRow, never>,
  'name' | 'noun' | 'table' | 'nameColumn' | 'exists' | 'maxPerTenant'
>;

export interface Saved<Row> {
  row: Row;
  warnings: Text[];
}

export interface SaveOptions {
  /** For a named row: if it exists, leave it alone and answer 409. */
  mustBeNew?: boolean;
  creation?: Creation;
  ifMatch?: string;
}

/** Creates a row, or changes the fields that are given. */
export async function saveResource<Row extends OwnedRow, Change extends object>(
  db: Database,
  resource: Resource<Row, Change>,
  caller: Caller,
  key: RowKey,
  change: Change,
  { mustBeNew, creation, ifMatch }: SaveOptions = {},
): Promise<Saved<Row>> {
  const current = await findRow<Row>(db, resource, caller, key);
  if (current) checkSameTenant(current, (change as Partial<OwnedRow>).tenantId);
  const { tenantId } = current ?? (key as OwnedRow);
  const edit = {
    caller,
    tenantId,
    name: ('name' in key && key.name) || '',
    before: current,
    kept: current,
    change,
    warnings: [] as Text[],
  };
  for (const check of (await resource.slowChecks?.(db, edit)) ?? []) edit.warnings.push(...(await check()));

  return db.transaction(async (tx) => {
    await lockResource(tx, resource, [tenantId]);
    const createdKey = await findCreated<RowKey>(tx, creation);
    if (createdKey) return { row: await getRow<Row>(tx, resource, caller, createdKey), warnings: edit.warnings };
    const before = await findRow<Row>(tx, resource, caller, key, sql`for update`);
    checkVersion(before, ifMatch);
    if (before && mustBeNew) {
      const { en, 'zh-CN': zh } = resource.noun;
      throw conflict(
        'already_exists',
        text(`Another ${en} has this id. Edit that one.`, `已有相同 ID 的${zh}，请直接编辑它。`),
      );
    }
    const row = await writeRow(tx, resource, { ...edit, before, kept: before });
    if (!resource.isPersonal) await auditSave(tx, resource, { ...edit, before }, row);
    await recordCreation(tx, creation, resource.nameColumn ? key : { id: toAuditTarget(row, edit.name).id });
    return { row, warnings: edit.warnings };
  });
}

/** Checks and writes a row. The caller must hold the resource's lock, and write the audit entry. */
export async function writeRow<Row extends OwnedRow, Change extends object>(
  tx: Writable,
  resource: Resource<Row, Change>,
  edit: Edit<Row, Change>,
): Promise<Row> {
  const { tenantId, before } = edit;
  const requestedCode = resource.codeSource && (edit.change as Partial<OwnedRow>).code;
  if (!before) await checkRowLimit(tx, resource, tenantId);
  if (requestedCode && requestedCode !== before?.code) await checkCodeIsFree(tx, resource, tenantId, requestedCode);
  const row = await resource.apply(tx, edit);
  if (!resource.codeSource) return row;
  const code = requestedCode ?? before?.code ?? (await generateCode(tx, resource, tenantId, resource.codeSource(row)));
  if (code !== row.code) {
    await tx.query(sql`update ${table(resource.table)} set code = ${code} where id = ${toAuditTarget(row).id}`);
  }
  return { ...row, code };
}

export async function auditSave<Row extends OwnedRow, Change extends object>(
  tx: Queryable,
  resource: Resource<Row, Change>,
  { caller, name, before, change }: Edit<Row, Change>,
  row: Row,
): Promise<void> {
  const verb = resource.nameColumn ? 'save' : before ? 'update' : 'create';
  const auditable = Object.entries(resource.export(row)).filter(
    ([field, value]) => !resource.unaudited?.includes(field) && fitsAuditLog(value),
  );
  const details = {
    ...Object.fromEntries(auditable),
    fields: listSetFields(change),
    changes: before && diffRows(resource, before, row),
  };
  await audit(tx, caller, `${resource.name}.${verb}`, toAuditTarget(row, name), details);
}

/** The fields that differ between two versions of a row. The list is empty only if nothing differs. */
export function diffRows<Row extends OwnedRow>(resource: Resource<Row, never>, before: Row, after: Row): FieldChange[] {
  const exportWithCode = (row: Row): object => ({ code: row.code, ...resource.export(row) });
  const changes = diffValues(exportWithCode(before), exportWithCode(after), resource.ordered).map((change) =>
    resource.unaudited?.includes(change.field) ? { field: change.field } : change,
  );
  const [oldSecrets, newSecrets] = [resource.secrets?.(before) ?? {}, resource.secrets?.(after) ?? {}];
  const secrets = Object.keys(newSecrets).filter(
    (field) =>
      !isDeepStrictEqual(oldSecrets[field], newSecrets[field]) && !changes.some((change) => change.field === field),
  );
  if (changes.length + secrets.length > 0) return [...changes, ...secrets.map((field) => ({ field }))];

  // The comparison above treats null as missing, but they can differ: `{"hold": null}` in a rule clears that field.
  const [from, to] = [resource.export(before), resource.export(after)];
  return Object.keys(to).flatMap((field) => (isDeepStrictEqual(from[field], to[field]) ? [] : [{ field }]));
}

/** Runs an action other than a save on a row, under the resource's lock, and audits it as `verb`. */
export async function actOnResource<Row extends OwnedRow>(
  db: Database,
  resource: Resource<Row, never>,
  caller: Caller,
  key: RowKey,
  verb: string,
  act: (tx: Writable, row: Row) => Promise<unknown>,
): Promise<void> {
  const { tenantId } = await getRow(db, resource, caller, key);
  await db.transaction(async (tx) => {
    await lockResource(tx, resource, [tenantId]);
    const row = await getRow<Row>(tx, resource, caller, key, sql`for update`);
    await act(tx, row);
    await auditAction(tx, resource, caller, key, verb, row);
  });
}

export async function auditAction<Row extends OwnedRow>(
  tx: Queryable,
  resource: Resource<Row, never>,
  caller: Caller,
  key: RowKey,
  verb: string,
  row: Row,
): Promise<void> {
  const name = resource.unaudited?.includes('name') ? undefined : resource.export(row).name;
  await audit(tx, caller, `${resource.name}.${verb}`, toAuditTarget(row, 'name' in key ? key.name : undefined), {
    name,
  });
}

export function deleteResource<Row extends OwnedRow>(
  db: Database,
  resource: Resource<Row, never>,
  caller: Caller,
  key: RowKey,
  ifMatch?: string,
): Promise<void> {
  return actOnResource(db, resource, caller, key, 'delete', (tx, row) => {
    checkVersion(row, ifMatch);
    return removeRow(tx, resource, caller, key, row);
  });
}

export async function removeRow<Row extends OwnedRow>(
  tx: Writable,
  resource: Resource<Row, never>,
  caller: Caller,
  key: RowKey,
  row: Row,
): Promise<void> {
  if (resource.remove) await resource.remove(tx, row);
  else await tx.query(sql`delete from ${table(resource.table)} where ${matchesKey(resource, caller, key)}`);
}

/**
 * Locks these tenants' rows of a resource until the transaction ends. Unlike a row lock, it also covers rows that are
 * yet to be created. Tenants are hashed onto a few locks, so an edit for a thousand tenants cannot fill the server's
 * lock table. The locks are taken in order, so two edits cannot deadlock.
 */
export async function lockResource(
  tx: Queryable,
  resource: Pick<AnyResource, 'table'>,
  tenantIds: string[],
): Promise<void> {
  await tx.query(sql`
    select pg_advisory_xact_lock(hashtext(${table(resource.table).text}), lock)
    from (select distinct hashtext(tenant) % 64 as lock from unnest(${tenantIds}::text[]) tenant order by 1) locks`);
}

export function getRow<Row extends OwnedRow>(
  db: Queryable,
  resource: AnyResource,
  caller: Caller,
  key: RowKey,
  lock = empty,
): Promise<Row> {
  return findOne(db, resource.noun, selectRow(resource, caller, key, lock));
}

/** Throws a 404 for an unknown id. An unknown name is no error, since saving creates that row. */
async function findRow<Row extends OwnedRow>(
  db: Queryable,
  resource: AnyResource,
  caller: Caller,
  key: RowKey,
  lock = empty,
): Promise<Row | undefined> {
  if ('id' in key) return getRow<Row>(db, resource, caller, key, lock);
  if (key.name === undefined) return undefined;
  return (await db.query<Row>(selectRow(resource, caller, key, lock)))[0];
}

function selectRow(resource: AnyResource, caller: Caller, key: RowKey, lock: Sql): Sql {
  return sql`select * from ${table(resource.table)} where ${matchesKey(resource, caller, key)} ${lock}`;
}

function matchesKey({ nameColumn = 'id', exists }: AnyResource, caller: Caller, key: RowKey): Sql {
  if ('id' in key) return all(equals('id', key.id), visibleTo(caller, 'tenant_id'), exists);
  return all(
    equals(nameColumn, key.name),
    visibleTo(caller, 'tenant_id', key.tenantId),
    equals('tenant_id', key.tenantId),
  );
}

function toAuditTarget(row: OwnedRow & { id?: number | string }, name?: string): AuditTarget {
  return { id: name || (row.id ?? ''), tenantId: row.tenantId };
}

async function checkRowLimit(
  tx: Queryable,
  { table: name, noun, exists, maxPerTenant }: AnyResource,
  tenantId: string,
): Promise<void> {
  if (!maxPerTenant) return;
  const { count } = await one<{ count: number }>(
    tx,
    sql`select count(*) from ${table(name)} where ${all(equals('tenant_id', tenantId), exists)}`,
  );
  if (count < maxPerTenant) return;
  const limit = maxPerTenant.toLocaleString('en');
  throw conflict(
    'limit_reached',
    text(
      `A tenant may have at most ${limit} ${noun.en}s. Delete one first.`,
      `每个租户最多 ${limit} 个${noun['zh-CN']}，请先删除不用的。`,
    ),
  );
}

/** A code may have 64 UTF-16 units. These limits leave room for a suffix such as `-2`. */
const MAX_GENERATED_CODE_CHARACTERS = 44;
const MAX_GENERATED_CODE_UNITS = 58;

async function readCodesWithPrefix(
  tx: Queryable,
  resource: AnyResource,
  tenantId: string,
  prefix: string,
): Promise<Set<string>> {
  const where = all(equals('tenant_id', tenantId), sql`starts_with(code, ${prefix})`, resource.exists);
  const rows = await tx.query<{ code: string }>(sql`select code from ${table(resource.table)} where ${where}`);
  return new Set(rows.map(({ code }) => code));
}

async function checkCodeIsFree(tx: Queryable, resource: AnyResource, tenantId: string, code: string): Promise<void> {
  if (!(await readCodesWithPrefix(tx, resource, tenantId, code)).has(code)) return;
  const reason = text(`another ${resource.noun.en} has this code`, `该编码已被其他${resource.noun['zh-CN']}使用`);
  throw new BusError(409, 'code_in_use', text(`code: ${reason.en}`, `code: ${reason['zh-CN']}`), [
    { path: 'code', text: reason },
  ]);
}

/** Derives a code from the row's name, so rows made by hand in two installations are likely to get the same code. */
async function generateCode(tx: Queryable, resource: AnyResource, tenantId: string, source: string): Promise<string> {
  const wanted = [...source.replaceAll(' ', '-')]
    .slice(0, MAX_GENERATED_CODE_CHARACTERS)
    .join('')
    .slice(0, MAX_GENERATED_CODE_UNITS)
    .toWellFormed()
    .trim();
  const taken = await readCodesWithPrefix(tx, resource, tenantId, wanted);
  let code = wanted;
  for (let number = 2; taken.has(code); number += 1) code = `${wanted}-${number}`;
  return code;
}
