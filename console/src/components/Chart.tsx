import type { ReactNode } from 'react';
import { CartesianGrid, ComposedChart, Legend, ResponsiveContainer, Tooltip, XAxis, YAxis } from 'recharts';

interface Props {
  points: object[];
  /** The field that runs along the bottom. */
  along: string;
  formatTick?(value: string): string;
  formatLabel?(value: string): string;
  formatValue?(value: number): string;
  onPick?(index: number): void;
  children: ReactNode;
}

/** A label is centred on its tick, so the last label of each axis needs room beyond the plot. */
const MARGIN = { top: 8, right: 24 };
const AXIS = { tick: { fill: 'var(--faint)', fontSize: 12 }, tickLine: false, axisLine: false };

export function Chart({
  points,
  along,
  formatTick,
  formatLabel = String,
  formatValue,
  onPick,
  children,
}: Props): ReactNode {
  return (
    <ResponsiveContainer height={230} initialDimension={{ width: 400, height: 230 }}>
      <ComposedChart
        data={points}
        margin={MARGIN}
        style={onPick && { cursor: 'pointer' }}
        onClick={({ activeIndex }) => activeIndex != null && onPick?.(Number(activeIndex))}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis {...AXIS} dataKey={along} minTickGap={48} tickFormatter={formatTick} />
        <YAxis {...AXIS} width="auto" allowDecimals={false} />
        <Tooltip
          labelFormatter={(value) => formatLabel(String(value))}
          formatter={formatValue && ((value) => formatValue(Number(value)))}
          contentStyle={{ background: 'var(--panel)', borderColor: 'var(--line)', borderRadius: 6 }}
        />
        <Legend iconSize={10} itemSorter={null} />
        {children}
      </ComposedChart>
    </ResponsiveContainer>
  );
}
