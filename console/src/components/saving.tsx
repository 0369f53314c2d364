// Saves a row of configuration. A new row is created at most once, and an edit sends only the changed fields.

import type { ReactNode } from 'react';
import { call } from '../api.ts';
import { t } from '../language.ts';
import { useCan } from '../session.ts';
import type { Permission } from '../types.ts';
import { chosenTenant } from '../url-state.ts';
import { Field } from './fields.tsx';
import { FormDrawer, Section } from './forms.tsx';
import { type PlatformScope, PlatformScopeContext, TenantField } from './tenants.tsx';
import { type FieldPath, type FormEdit, valueAt } from './useApiForm.tsx';

export interface Row {
  id?: string | number;
  userId?: string | number;
  tenantId: string | number | null;
  version: string;
}

const VIEW = t('View', '查看');

/** The label of the action that opens a row. */
export function openLabel(mayEdit: boolean): string {
  return mayEdit ? t('Edit', '编辑') : VIEW;
}

function pick(values: object, paths: FieldPath[]): object {
  const picked: Record<string, unknown> = {};
  for (const path of paths) {
    let parent = picked;
    for (const key of path.slice(0, -1)) {
      parent[key] ??= {};
      parent = parent[key] as typeof picked;
    }
    parent[path.at(-1) ?? ''] = valueAt(values, path);
  }
  return picked;
}

/** Saves the changed fields of the row at `url`. `row` is as the form was opened, so a later change is not undone. */
export async function saveChanges(url: string, row: Row, values: object, { changed }: FormEdit): Promise<unknown> {
  if (changed.length === 0) return { warning: t('Nothing was changed.', '没有修改任何内容。') };
  return call('PUT', url, { ...pick(values, changed), tenantId: row.tenantId }, { 'If-Match': `"${row.version}"` });
}

export function buildRowUrl(path: string, row: Partial<Row>, idField: 'id' | 'userId' = 'id'): string {
  return `${path}/${encodeURIComponent(String(row[idField]).trim())}`;
}

export function createRow<Reply>(
  url: string,
  values: { tenantId?: unknown },
  { requestKey }: FormEdit,
  method = 'POST',
): Promise<Reply> {
  const tenantId = String(values.tenantId ?? '').trim() || null;
  return call(method, url, { ...values, tenantId }, { 'Idempotency-Key': requestKey, 'If-None-Match': '*' });
}

interface Props {
  title: string;
  path: string;
  /** Undefined for a new row, whose initial values are `blank`. */
  row: Row | undefined;
  blank?: object;
  /** The id's field, for a resource whose ids come from the host and so are typed in. */
  idField?: 'id' | 'userId';
  platformScope?: PlatformScope;
  hasOwnCodeField?: boolean;
  /** Without this permission, a row that exists is only shown. */
  needsToEdit?: Permission;
  /** Turns the form's values into the API's. */
  prepare?(values: object): object;
  onClose(): void;
  children: ReactNode;
}

export function RowDrawer({
  path,
  row,
  blank,
  idField,
  platformScope = 'own',
  hasOwnCodeField,
  needsToEdit,
  title,
  prepare = (values) => values,
  children,
  ...drawer
}: Props): ReactNode {
  const can = useCan();
  const disabled = Boolean(row && needsToEdit && !can(needsToEdit));
  function submit(given: object, edit: FormEdit): Promise<unknown> {
    const values = prepare(given);
    if (row) return saveChanges(buildRowUrl(path, row, idField), row, values, edit);
    return idField ? createRow(buildRowUrl(path, values, idField), values, edit, 'PUT') : createRow(path, values, edit);
  }
  return (
    <PlatformScopeContext value={platformScope}>
      <FormDrawer<object>
        {...drawer}
        title={disabled ? VIEW : title}
        disabled={disabled}
        initial={row ?? { ...blank, tenantId: chosenTenant() }}
        submit={submit}
      >
        <TenantField isFixed={row !== undefined} />
        {children}
        {!idField && !hasOwnCodeField && <CodeField />}
      </FormDrawer>
    </PlatformScopeContext>
  );
}

function CodeField(): ReactNode {
  return (
    <Section title={t('In configuration files', '配置文件')}>
      <Field
        name="code"
        label={t('Code', '编码')}
        extra={t('What a file calls this row. Left blank, one is made.', '配置文件中用它指代此项；留空则自动生成。')}
      />
    </Section>
  );
}
