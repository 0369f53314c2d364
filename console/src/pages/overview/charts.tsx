import dayjs from 'dayjs';
import type { ReactNode } from 'react';
import { Bar, Line } from 'recharts';
import { Chart } from '../../components/Chart.tsx';
import { t } from '../../language.ts';
import type { SeriesPoint } from '../../types.ts';

interface Props {
  points: SeriesPoint[];
  range: string;
}

function SeriesChart({ points, range, children }: Props & { children: ReactNode }): ReactNode {
  if (points.every(({ averageMs }) => averageMs === null)) {
    return <div className="faint">{t('Nothing was sent in this period.', '这段时间没有投递。')}</div>;
  }
  return (
    <Chart
      points={points}
      along="at"
      formatTick={(at) => dayjs(at).format(range === 'week' ? 'MM-DD' : 'HH:mm')}
      formatLabel={(at) => dayjs(at).format('MM-DD HH:mm')}
    >
      {children}
    </Chart>
  );
}

export function DeliveryChart(props: Props): ReactNode {
  return (
    <SeriesChart {...props}>
      <Bar
        dataKey="succeeded"
        name={t('Delivered', '成功')}
        stackId="attempts"
        fill="var(--accent)"
        fillOpacity={0.7}
        isAnimationActive={false}
      />
      <Bar dataKey="failed" name={t('Failed', '失败')} stackId="attempts" fill="var(--bad)" isAnimationActive={false} />
    </SeriesChart>
  );
}

export function LatencyChart(props: Props): ReactNode {
  return (
    <SeriesChart {...props}>
      <Line
        dataKey="averageMs"
        name={t('Milliseconds', '毫秒')}
        stroke="var(--accent)"
        strokeWidth={2}
        dot={{ r: 1 }}
        connectNulls
        isAnimationActive={false}
      />
    </SeriesChart>
  );
}
