import { useQueries } from '@tanstack/react-query';
import { Empty, Grid, Table, type TableColumnType } from 'antd';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { indexBy } from '../../../src/base/collections.ts';
import { call, MAX_PAGE_SIZE, PAGE_SIZE, REFRESH_MS, useApi } from '../api.ts';
import { formatCount } from '../format.ts';
import { t } from '../language.ts';
import { useMe } from '../session.ts';
import type { Page } from '../types.ts';
import type { Filters, Query } from '../url-state.ts';
import { ACTIONS_TITLE } from './actions.tsx';
import { useRefreshCount } from './feedback.ts';
import { LoadError } from './Loaded.tsx';

export type Column<Row> = [title: string, render: (row: Row) => ReactNode];

interface Props<Row> {
  path: string;
  query?: Query;
  filters: Filters;
  columns: (Column<Row> | false)[];
  /** The text for an empty list when no filter is set. */
  empty: string;
  toolbar?: ReactNode;
  /** False for a list that is too costly to read every few seconds. */
  live?: boolean;
  /** Adds checkboxes to the rows, and renders the toolbar's buttons for the selected rows. */
  batch?: false | ((rows: Row[], clear: () => void) => ReactNode);
}

/** These tell apart the rows that have no id: a connector's calls, and a report's groups. */
const OTHER_KEYS = ['finishedAt', 'jobId', 'instanceId', 'month', 'definitionId', 'nodeKey', 'holderId'];

function getRowKey(row: object): string {
  const { id, eventId, userId, tenantId, ...fields } = row as Record<string, unknown>;
  return JSON.stringify([tenantId, id ?? eventId ?? userId ?? OTHER_KEYS.map((key) => fields[key])]);
}

const HOLD_NOTES = {
  selection: t('The list has changed, and waits while rows are ticked.', '列表有更新，勾选期间暂不变动。'),
  pointer: t('The list has changed, and waits for the pointer to leave.', '列表有更新，鼠标移开后显示。'),
};

/**
 * Keeps rows from moving under the user. While rows are selected or under the pointer, they are updated in place, and
 * none is added or removed. The user's own action ends the pointer's hold.
 */
function useStableRows<Row extends object>(fresh: Row[], view: string, hold: keyof typeof HOLD_NOTES | false): Row[] {
  const refreshes = useRefreshCount();
  const last = useRef({ view, refreshes, rows: fresh });
  const before = last.current;
  const isHeld =
    before.view === view &&
    before.rows.length > 0 &&
    (hold === 'selection' || (hold && before.refreshes === refreshes));
  const updated = indexBy(fresh, getRowKey);
  last.current = {
    view,
    refreshes,
    rows: isHeld ? before.rows.map((row) => updated.get(getRowKey(row)) ?? row) : fresh,
  };
  return last.current.rows;
}

/** Reads by itself each ticked row that the page no longer has, since its state may be why it left. */
function useCurrentRows<Row extends object>(path: string, rows: Row[], hasLeft: (row: Row) => boolean): Row[] {
  const left = rows.filter(hasLeft);
  const results = useQueries({
    queries: left.map((row) => {
      const url = `${path.replace(/\/list$/, '')}/${(row as { id?: number }).id}`;
      return { queryKey: [url], queryFn: () => call<Row>('GET', url), refetchInterval: REFRESH_MS, gcTime: 0 };
    }),
  });
  return rows.map((row) => results[left.indexOf(row)]?.data ?? row);
}

/** The last page disappears when its rows are deleted or settled. `pages` is false unless the page shown is empty. */
function useLastPageIfPast(filters: Filters, pages: number | false): void {
  const lastPage = Math.max(1, Math.ceil(pages || 0));
  const isPastEnd = pages !== false && (filters.number('page') ?? 1) > lastPage;
  useEffect(() => {
    if (isPastEnd) filters.set({ page: lastPage }, { replace: true });
  }, [isPastEnd, lastPage, filters]);
}

export function readPaging(filters: Filters): Pick<Page<unknown>, 'page' | 'pageSize'> {
  return {
    page: filters.number('page') ?? 1,
    pageSize: Math.min(filters.number('pageSize') ?? PAGE_SIZE, MAX_PAGE_SIZE),
  };
}

/** One page of a list from the API, with its loading, error and empty states. It refreshes by itself. */
export function ListTable<Row extends object>({
  path,
  query = {},
  filters,
  columns,
  empty,
  toolbar,
  live,
  batch = false,
}: Props<Row>): ReactNode {
  const { page, pageSize } = readPaging(filters);
  const result = useApi<Page<Row>>(path, { ...query, page, pageSize }, { live });
  const view = JSON.stringify([path, query, page, pageSize]);
  const [selection, setSelection] = useState({ view, keys: [] as string[] });
  const [selectedKeys, setSelectedKeys] = [
    selection.view === view ? selection.keys : [],
    (keys: string[]) => setSelection({ view, keys }),
  ];
  const [isUnderPointer, setIsUnderPointer] = useState(false);
  const { list: fresh = [], total = 0, totalCapped } = result.data ?? {};
  const hold = selectedKeys.length > 0 ? 'selection' : isUnderPointer && 'pointer';
  const held = useStableRows(fresh, `${view} ${result.isPlaceholderData}`, hold);
  const list = useCurrentRows(path, held, (row) => selectedKeys.includes(getRowKey(row)) && !fresh.includes(row));
  const isStale = list.map(getRowKey).join() !== fresh.map(getRowKey).join();

  useLastPageIfPast(filters, result.isSuccess && !result.isFetching && list.length === 0 && total / pageSize);

  const getTenant = (row: Row): string => String((row as { tenantId?: unknown }).tenantId ?? '');
  const tenantColumn: Column<Row> | false = useMe().platform &&
    list.some(getTenant) && [t('Tenant', '租户'), getTenant];
  // A row's actions stay in sight when its other cells scroll, except on a phone, where they would cover those.
  const isWide = Grid.useBreakpoint().md;
  const tableColumns = [tenantColumn, ...columns]
    .filter((column) => column !== false)
    .map(
      ([title, render]): TableColumnType<Row> => ({
        key: title,
        title,
        render: (_value, row) => render(row),
        fixed: title === ACTIONS_TITLE && isWide && 'end',
      }),
    );
  const isFiltered = Object.keys(query).some((name) => filters.get(name));
  const shownTotal = formatCount(total) + (totalCapped ? '+' : '');

  return (
    <div className="stack">
      {(toolbar || batch) && (
        <div className="row">
          {toolbar}
          {batch !== false && (
            <div className="row">
              {batch(
                list.filter((row) => selectedKeys.includes(getRowKey(row))),
                () => setSelectedKeys([]),
              )}
            </div>
          )}
        </div>
      )}
      <LoadError query={result} />
      <div
        style={{ position: 'relative' }}
        onPointerEnter={({ pointerType }) => setIsUnderPointer(pointerType === 'mouse')}
        onPointerLeave={() => setIsUnderPointer(false)}
      >
        {hold && isStale && (
          <div className="held-note faint" role="status">
            {HOLD_NOTES[hold]}
          </div>
        )}
        <Table<Row>
          size="small"
          tableLayout="auto"
          showHeader={list.length > 0 || isWide}
          rowKey={getRowKey}
          columns={tableColumns}
          dataSource={list}
          loading={result.isLoading || result.isPlaceholderData}
          scroll={list.length > 0 ? { x: 720 } : undefined}
          locale={{
            emptyText: result.data ? (
              <Empty
                image={Empty.PRESENTED_IMAGE_SIMPLE}
                description={isFiltered ? t('Nothing matches these filters.', '没有符合条件的记录。') : empty}
              />
            ) : (
              ' '
            ),
          }}
          rowSelection={
            batch
              ? {
                  selectedRowKeys: selectedKeys,
                  onChange: (keys) => setSelectedKeys(keys as string[]),
                  getTitleCheckboxProps: () => ({ 'aria-label': t('Select all', '全选') }),
                  getCheckboxProps: () => ({ 'aria-label': t('Select this row', '选择此行') }),
                }
              : undefined
          }
          pagination={{
            current: page,
            pageSize,
            total,
            hideOnSinglePage: pageSize === PAGE_SIZE && page === 1,
            showSizeChanger: { 'aria-label': t('Rows per page', '每页条数') },
            pageSizeOptions: [PAGE_SIZE, 50, MAX_PAGE_SIZE],
            showTotal: () => t(`${shownTotal} in all`, `共 ${shownTotal} 条`),
            onChange: (chosen, size) => filters.set({ page: chosen, pageSize: size }),
          }}
        />
      </div>
    </div>
  );
}
