import dayjs from 'dayjs';
import type { ReactNode } from 'react';
import { Bar, CartesianGrid, ComposedChart, Legend, Line, ResponsiveContainer, Tooltip, XAxis, YAxis } from 'recharts';
import { t } from '../../language.ts';
import type { SeriesPoint } from '../../types.ts';

interface Props {
  points: SeriesPoint[];
  range: string;
}

/** A label is centred on its tick, so the last label of each axis needs room beyond the plot. */
const MARGIN = { top: 8, right: 24 };
const AXIS = { tick: { fill: 'var(--faint)', fontSize: 12 }, tickLine: false, axisLine: false };

function Chart({ points, range, children }: Props & { children: ReactNode }): ReactNode {
  if (points.every(({ averageMs }) => averageMs === null)) {
    return <div className="faint">{t('Nothing was sent in this period.', '这段时间没有投递。')}</div>;
  }
  return (
    <ResponsiveContainer height={230} initialDimension={{ width: 400, height: 230 }}>
      <ComposedChart data={points} margin={MARGIN}>
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis
          {...AXIS}
          dataKey="at"
          minTickGap={48}
          tickFormatter={(at) => dayjs(at).format(range === 'week' ? 'MM-DD' : 'HH:mm')}
        />
        <YAxis {...AXIS} width="auto" allowDecimals={false} />
        <Tooltip
          labelFormatter={(at) => dayjs(String(at)).format('MM-DD HH:mm')}
          contentStyle={{ background: 'var(--panel)', borderColor: 'var(--line)', borderRadius: 6 }}
        />
        <Legend iconSize={10} itemSorter={null} />
        {children}
      </ComposedChart>
    </ResponsiveContainer>
  );
}

export function DeliveryChart(props: Props): ReactNode {
  return (
    <Chart {...props}>
      <Bar
        dataKey="succeeded"
        name={t('Delivered', '成功')}
        stackId="attempts"
        fill="var(--accent)"
        fillOpacity={0.7}
        isAnimationActive={false}
      />
      <Bar dataKey="failed" name={t('Failed', '失败')} stackId="attempts" fill="var(--bad)" isAnimationActive={false} />
    </Chart>
  );
}

export function LatencyChart(props: Props): ReactNode {
  return (
    <Chart {...props}>
      <Line
        dataKey="averageMs"
        name={t('Milliseconds', '毫秒')}
        stroke="var(--accent)"
        strokeWidth={2}
        dot={{ r: 1 }}
        connectNulls
        isAnimationActive={false}
      />
    </Chart>
  );
}
