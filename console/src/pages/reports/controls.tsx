// What both reports have: a period, the note on retention, and the buttons that export.
import { DownloadOutlined } from '@ant-design/icons';
import { Alert, Input } from 'antd';
import dayjs from 'dayjs';
import type { ReactNode } from 'react';
import { download, tenantQuery } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { Choice } from '../../components/inputs.tsx';
import { formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import { chosenTenant, type Filters, type Query } from '../../url-state.ts';

/** Whole days, which the bus reads in the installation's time zone. */
export type Period = Record<'startAt' | 'endAt', string>;

const DAY = 'YYYY-MM-DD';
const PRESETS = {
  thisMonth: t('This month', '本月'),
  lastMonth: t('Last month', '上月'),
  year: t('Last 12 months', '近 12 个月'),
};
type Preset = keyof typeof PRESETS;

export function periodOfMonths(first: dayjs.ConfigType, last = first): Period {
  return { startAt: dayjs(first).startOf('month').format(DAY), endAt: dayjs(last).endOf('month').format(DAY) };
}

function periodOf(preset: Preset): Period {
  const ago = (months: number): dayjs.Dayjs => dayjs().subtract(months, 'month');
  return preset === 'year' ? periodOfMonths(ago(11), ago(0)) : periodOfMonths(ago(preset === 'lastMonth' ? 1 : 0));
}

export function readPeriod(filters: Filters, preset: Preset): Period {
  const { startAt, endAt } = periodOf(preset);
  return { startAt: filters.get('startAt') ?? startAt, endAt: filters.get('endAt') ?? endAt };
}

export function PeriodFilter({ filters, period }: { filters: Filters; period: Period }): ReactNode {
  const isChosen = (preset: Preset): boolean => JSON.stringify(periodOf(preset)) === JSON.stringify(period);
  const input = (name: keyof Period, label: string): ReactNode => (
    <Input
      type="date"
      aria-label={label}
      value={period[name]}
      style={{ width: 150 }}
      onChange={({ target }) => target.value && filters.set({ ...period, [name]: target.value }, { replace: true })}
    />
  );
  return (
    <>
      <Choice
        aria-label={t('Period', '期间')}
        placeholder={t('Other period', '自定义期间')}
        words={PRESETS}
        value={(Object.keys(PRESETS) as Preset[]).find(isChosen)}
        style={{ width: 165 }}
        onChange={(preset) => filters.set(periodOf(preset))}
      />
      {input('startAt', t('First day', '开始日期'))}
      {input('endAt', t('Last day', '结束日期'))}
    </>
  );
}

export function RemovedNote({ until }: { until: string | null | undefined }): ReactNode {
  if (!until) return null;
  const title = t(
    `This is incomplete: retention has removed history until ${formatTime(until)}.`,
    `数据不完整：${formatTime(until)} 及之前的历史已按保留期删除。`,
  );
  return <Alert type="warning" showIcon title={title} />;
}

export function ExportButtons({ path, query }: { path: string; query: Query }): ReactNode {
  return Object.entries({ xlsx: 'Excel', csv: 'CSV' }).map(([format, label]) => (
    <ActionButton
      key={format}
      type="default"
      icon={<DownloadOutlined aria-hidden />}
      label={label}
      run={() => download(path, { ...tenantQuery(path, chosenTenant()), ...query, format })}
    />
  ));
}
