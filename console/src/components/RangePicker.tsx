import { DatePicker, Input } from 'antd';
import dayjs, { type Dayjs } from 'dayjs';
import type { ReactNode } from 'react';
import { t } from '../language.ts';
import type { ControlProps } from './inputs.tsx';

export interface Range {
  startAt?: string;
  endAt?: string;
}

const [FROM, UNTIL] = [t('From', '开始时间'), t('Until', '结束时间')];

/** Times are picked in the browser's time zone, and sent in UTC. */
export function RangePicker({ value = {}, onChange, id }: ControlProps<Range>): ReactNode {
  const toDayjs = (time?: string): Dayjs | null => (time ? dayjs(time) : null);
  const now = dayjs();
  const wholeDay = (day: Dayjs): [Dayjs, Dayjs] => [day.startOf('day'), day.endOf('day')];
  const change = (start: Dayjs | null | undefined, end: Dayjs | null | undefined): void =>
    onChange?.({ startAt: start?.startOf('minute').toISOString(), endAt: end?.endOf('minute').toISOString() });
  const [start, end] = [toDayjs(value.startAt), toDayjs(value.endAt)];
  // Ant Design's calendar is wider than a phone, so a narrow screen uses the browser's own picker.
  if (matchMedia('(max-width: 860px)').matches) {
    const input = (label: string, time: Dayjs | null, pick: (time: Dayjs | null) => void): ReactNode => (
      <Input
        type="datetime-local"
        prefix={<span className="faint">{label}</span>}
        aria-label={label}
        value={time?.format('YYYY-MM-DDTHH:mm') ?? ''}
        onChange={({ target }) => pick(toDayjs(target.value))}
      />
    );
    return (
      <div id={id} className="stack" style={{ gap: 8, width: '100%' }}>
        {input(FROM, start, (time) => change(time, end))}
        {input(UNTIL, end, (time) => change(start, time))}
      </div>
    );
  }
  return (
    <DatePicker.RangePicker
      id={id}
      allowEmpty
      format="YYYY-MM-DD HH:mm"
      showTime={{ defaultOpenValue: wholeDay(now) }}
      placeholder={[FROM, UNTIL]}
      presets={[
        { label: t('Last hour', '最近 1 小时'), value: [now.subtract(1, 'hour'), now] },
        { label: t('Today', '今天'), value: wholeDay(now) },
        { label: t('Yesterday', '昨天'), value: wholeDay(now.subtract(1, 'day')) },
        { label: t('Last 7 days', '最近 7 天'), value: [now.subtract(6, 'day').startOf('day'), now.endOf('day')] },
      ]}
      value={[start, end]}
      onChange={(times) => change(times?.[0], times?.[1])}
    />
  );
}
