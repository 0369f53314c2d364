import { DatePicker } from 'antd';
import dayjs, { type Dayjs } from 'dayjs';
import type { ReactNode } from 'react';
import { t } from '../language.ts';
import type { ControlProps } from './inputs.tsx';

export interface Range {
  startAt?: string;
  endAt?: string;
}

/** Times are picked in the browser's zone, and travel in UTC. */
export function RangePicker({ value = {}, onChange, id }: ControlProps<Range>): ReactNode {
  const shown = (time?: string): Dayjs | null => (time ? dayjs(time) : null);
  const now = dayjs();
  const whole = (day: Dayjs): [Dayjs, Dayjs] => [day.startOf('day'), day.endOf('day')];
  return (
    <DatePicker.RangePicker
      id={id}
      allowEmpty
      format="YYYY-MM-DD HH:mm"
      showTime={{ defaultOpenValue: whole(now) }}
      placeholder={[t('From', '开始时间'), t('Until', '结束时间')]}
      presets={[
        { label: t('Last hour', '最近 1 小时'), value: [now.subtract(1, 'hour'), now] },
        { label: t('Today', '今天'), value: whole(now) },
        { label: t('Yesterday', '昨天'), value: whole(now.subtract(1, 'day')) },
        { label: t('Last 7 days', '最近 7 天'), value: [now.subtract(6, 'day').startOf('day'), now.endOf('day')] },
      ]}
      value={[shown(value.startAt), shown(value.endAt)]}
      onChange={(times) =>
        onChange?.({
          startAt: times?.[0]?.startOf('minute').toISOString(),
          endAt: times?.[1]?.endOf('minute').toISOString(),
        })
      }
    />
  );
}
