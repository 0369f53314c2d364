// The trend, and the rankings of steps and of holders.
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { Bar, Line } from 'recharts';
import { Chart } from '../../components/Chart.tsx';
import { formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { DurationRow } from '../../types.ts';
import { chosenTenant, withQuery } from '../../url-state.ts';
import { FIGURES, type Figure, FigureLink, nameOfGroup, queryBehind, type Scope } from './figures.tsx';

interface Props {
  rows: DurationRow[];
  scope: Scope;
}

const HOUR_SEC = 3_600;
const COLOURS = { approved: 'var(--accent)', rejected: 'var(--bad)', returned: 'var(--warn)', open: 'var(--faint)' };
const NOTHING = <div className="faint">{t('Nothing in this period.', '这段时间没有记录。')}</div>;

function MonthChart({
  rows,
  scope,
  ...chart
}: Props & { formatValue?(value: number): string; children: ReactNode }): ReactNode {
  const [navigate, can] = [useNavigate(), useCan()];
  const open = (index: number): void =>
    void navigate(
      withQuery('/approvals', { tenant: chosenTenant(), ...queryBehind(scope, rows[index] ?? {}, 'count') }),
    );
  if (rows.length === 0) return NOTHING;
  return <Chart points={rows} along="month" onPick={can('workflow:event:view') ? open : undefined} {...chart} />;
}

export function CountTrend(props: Props): ReactNode {
  return (
    <MonthChart {...props}>
      {Object.entries(COLOURS).map(([outcome, colour]) => (
        <Bar
          key={outcome}
          dataKey={outcome}
          name={FIGURES[outcome as Figure]}
          stackId="approvals"
          fill={colour}
          fillOpacity={0.75}
          maxBarSize={36}
          isAnimationActive={false}
        />
      ))}
    </MonthChart>
  );
}

export function TimeTrend(props: Props): ReactNode {
  return (
    <MonthChart {...props} formatValue={(hours) => formatDuration(1000 * HOUR_SEC * hours)}>
      {(['p50Sec', 'p90Sec'] as const).map((figure) => (
        <Line
          key={figure}
          dataKey={({ [figure]: seconds }: DurationRow) => seconds && seconds / HOUR_SEC}
          name={FIGURES[figure]}
          stroke={figure === 'p50Sec' ? 'var(--accent)' : 'var(--warn)'}
          strokeWidth={2}
          dot={{ r: 2 }}
          connectNulls
          isAnimationActive={false}
        />
      ))}
    </MonthChart>
  );
}

/** A bar for each row's figure `by`, with its figure `also` beside it. */
export function Ranking({ rows, scope, by, also }: Props & { by: Figure; also: Figure }): ReactNode {
  const ranked = rows.filter((row) => row[by]);
  const largest = ranked[0]?.[by] ?? 1;
  if (ranked.length === 0) return NOTHING;
  return ranked.map((row) => (
    <div key={JSON.stringify([row.tenantId, row.definitionId, row.nodeKey, row.holderId])}>
      <div className="row spread">
        <span className="wrap">
          {nameOfGroup(row)} <span className="faint">{row.definitionName ?? row.definitionId}</span>
        </span>
        <span className="nowrap">
          <span className="faint">
            {FIGURES[also]} <FigureLink scope={scope} row={row} figure={also} />
          </span>
          <b className="ranked">
            <FigureLink scope={scope} row={row} figure={by} />
          </b>
        </span>
      </div>
      <div className="bar" style={{ width: `${(100 * (row[by] ?? 0)) / largest}%` }} />
    </div>
  ));
}
