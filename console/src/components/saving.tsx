// Saves a row of configuration. A new row is created at most once, and an edit sends only the changed fields.
import { type ReactNode, useRef } from 'react';
import { ApiError, call, tenantQuery } from '../api.ts';
import { t } from '../language.ts';
import { chosenTenant, withQuery } from '../url-state.ts';
import { Field } from './fields.tsx';
import { FormDrawer, Section } from './forms.tsx';
import { type PlatformScope, PlatformScopeContext, TenantField } from './tenants.tsx';
import { type FieldPath, type FormEdit, isSame, valueAt } from './useApiForm.tsx';

export interface Row {
  id?: string | number;
  userId?: string | number;
  tenantId: string | number | null;
}

const CONFLICT_MESSAGE = t(
  'Somebody else has changed this since you opened it. Close and reopen to see theirs, or save again to replace it.',
  '打开之后，其他人修改过此项。可关闭后重新打开查看，或再次保存以覆盖。',
);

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

/**
 * Returns a function that saves the changed fields of the row at `url`. It refuses once if somebody else has changed
 * the same fields.
 */
export function useSaveChanges(
  url: string,
  row: Row | undefined,
): (values: object, edit: FormEdit) => Promise<unknown> {
  const lastSeen = useRef<object | undefined>(row);
  return async (values, { changed }) => {
    if (changed.length === 0) return { warning: t('Nothing was changed.', '没有修改任何内容。') };
    const tenantId = row?.tenantId;
    const [seen, latest] = [lastSeen.current, await call<object>('GET', withQuery(url, tenantQuery(url, tenantId)))];
    const conflicts = changed.filter((path) =>
      [seen, values].every((other) => !isSame(valueAt(latest, path), valueAt(other, path))),
    );
    if (conflicts.length === 0) return call('PUT', url, { ...pick(values, changed), tenantId });
    lastSeen.current = latest;
    const issues = conflicts.map((path) => ({ path: path.join('.'), message: CONFLICT_MESSAGE }));
    throw new ApiError({ code: 409, error: 'changed_meanwhile', message: CONFLICT_MESSAGE, data: null, issues });
  };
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
  prepare = (values) => values,
  children,
  ...drawer
}: Props): ReactNode {
  const saveChanges = useSaveChanges(buildRowUrl(path, row ?? {}, idField), row);
  function submit(given: object, edit: FormEdit): Promise<unknown> {
    const values = prepare(given);
    if (row) return saveChanges(values, edit);
    return idField ? createRow(buildRowUrl(path, values, idField), values, edit, 'PUT') : createRow(path, values, edit);
  }
  return (
    <PlatformScopeContext value={platformScope}>
      <FormDrawer<object> {...drawer} initial={row ?? { ...blank, tenantId: chosenTenant() }} submit={submit}>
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
