// The figures of the report on approval times, each as a link to the approvals behind it.
import type { ReactNode } from 'react';
import { PageLink } from '../../components/PageLink.tsx';
import { formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { DurationRow } from '../../types.ts';
import type { Query } from '../../url-state.ts';
import { OUTCOMES } from '../../words.ts';
import { type Period, periodOfMonths } from './controls.tsx';

export type Scope = Period & { definitionId?: string };

export const FIGURES = {
  count: t('In all', '总数'),
  ...OUTCOMES,
  p50Sec: t('Median', '耗时中位数'),
  p90Sec: t('90% within', '90% 耗时'),
};
export type Figure = keyof typeof FIGURES;

export function formatFigure(figure: Figure, value: number | null | undefined): string {
  return figure.endsWith('Sec') ? formatDuration(value == null ? null : 1000 * value) : formatCount(value ?? 0);
}

export function nameOfGroup({ month, definitionId, definitionName, nodeKey, nodeName, ...row }: DurationRow): string {
  if (row.holderId === null) return t('Not claimed', '无人认领');
  return String(month ?? row.holderName ?? row.holderId ?? (nodeName || nodeKey) ?? definitionName ?? definitionId);
}

/** The filters of the Approvals page that select a row's approvals. */
export function queryBehind(scope: Scope, row: Partial<DurationRow>, figure: Figure): Query {
  const { startAt, endAt } = row.month ? periodOfMonths(row.month) : scope;
  return {
    ...(row.tenantId != null && { tenant: row.tenantId }),
    startAt: [startAt, scope.startAt].sort()[1],
    endAt: [endAt, scope.endAt].sort()[0],
    definitionId: row.definitionId ?? scope.definitionId,
    nodeKey: row.nodeKey,
    heldById: row.holderId,
    unclaimed: row.holderId === null || undefined,
    outcome: figure in OUTCOMES ? figure : undefined,
  };
}

export function FigureLink({
  scope,
  row,
  figure,
}: {
  scope: Scope;
  row: Partial<DurationRow>;
  figure: Figure;
}): ReactNode {
  const shown = formatFigure(figure, row[figure]);
  const canOpen = useCan()('workflow:event:view');
  if (!row[figure]) return <span className="quiet">{shown}</span>;
  if (!canOpen) return shown;
  return (
    <PageLink to="/approvals" query={queryBehind(scope, row, figure)}>
      {shown}
    </PageLink>
  );
}
