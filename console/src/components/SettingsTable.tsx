import type { ReactNode } from 'react';
import { call, tenantQuery } from '../api.ts';
import { t } from '../language.ts';
import { useCan } from '../session.ts';
import type { Permission } from '../types.ts';
import { useFilters, withQuery } from '../url-state.ts';
import { ACTIONS_TITLE, type Action, CreateButton, deleteAction, RowActions } from './actions.tsx';
import { useDialog } from './dialogs.tsx';
import { Field } from './fields.tsx';
import { TextFilter } from './filters.tsx';
import { type Column, ListTable } from './ListTable.tsx';
import { buildRowUrl, openLabel, type Row, RowDrawer } from './saving.tsx';
import type { PlatformScope } from './tenants.tsx';

interface Props<Setting extends Row> {
  path: string;
  /** The permission to edit. Leave it out on a page that only editors can open. */
  needs?: Permission;
  getName?(row: Setting): string;
  /** The consequence to show when a deletion is confirmed. */
  onDelete?: string;
  add: string;
  empty: string;
  /** The field and label of the id, for a setting whose id comes from the host and so is typed in. */
  hostId?: ['id' | 'userId', string];
  initial?: object;
  platformScope?: PlatformScope;
  searchable?: boolean;
  permanent?: boolean;
  toolbar?: ReactNode;
  moreActions?(row: Setting): Action[];
  columns: Column<Setting>[];
  children: ReactNode;
}

export function SettingsTable<Setting extends Row & { name?: string | null }>({
  path,
  needs,
  add,
  hostId,
  ...props
}: Props<Setting>): ReactNode {
  const filters = useFilters();
  const can = useCan();
  const [dialog, open] = useDialog();
  const idField = hostId?.[0];

  function edit(row?: Setting): void {
    open((close) => (
      <RowDrawer
        title={row ? t('Edit', '编辑') : add}
        path={path}
        row={row}
        blank={props.initial}
        idField={idField}
        needsToEdit={needs}
        platformScope={props.platformScope}
        onClose={close}
      >
        {hostId && !row && <Field name={hostId[0]} label={hostId[1]} required />}
        {props.children}
      </RowDrawer>
    ));
  }

  function remove(row: Setting): Promise<unknown> {
    const url = buildRowUrl(path, row, idField);
    return call('DELETE', withQuery(url, tenantQuery(url, row.tenantId)));
  }

  const rowActions = (row: Setting): ReactNode => (
    <RowActions
      actions={[
        { label: openLabel(!needs || can(needs)), run: () => edit(row) },
        !props.permanent &&
          deleteAction(
            needs,
            props.getName?.(row) ?? row.name ?? String(row.id ?? row.userId),
            props.onDelete ?? t('This cannot be undone.', '删除后无法恢复。'),
            () => remove(row),
          ),
        ...(props.moreActions?.(row) ?? []).map((action) => ({ needs, ...action })),
      ]}
    />
  );
  return (
    <>
      <ListTable<Setting>
        path={path}
        filters={filters}
        query={props.searchable ? filters.pick('keyword') : {}}
        empty={props.empty}
        columns={[...props.columns, [ACTIONS_TITLE, rowActions]]}
        toolbar={
          <>
            {props.searchable && (
              <TextFilter filters={filters} name="keyword" label={t('Search', '搜索')} width={220} />
            )}
            <CreateButton label={add} needs={needs} run={() => edit()} />
            {props.toolbar}
          </>
        }
      />
      {dialog}
    </>
  );
}
