import { InputNumber, Select, Switch } from 'antd';
import { type ReactNode, useState } from 'react';
import type { RemindRule } from '../../../../src/events/schema.ts';
import { type ControlProps, TagsInput } from '../../components/inputs.tsx';
import { t } from '../../language.ts';

const UNITS = [
  { value: 86_400, label: t('days', '天') },
  { value: 3_600, label: t('hours', '小时') },
  { value: 60, label: t('minutes', '分钟') },
  { value: 1, label: t('seconds', '秒') },
];

export function RemindInput({ id, value, onChange }: ControlProps<Partial<RemindRule> | null>): ReactNode {
  const set = (change: Partial<RemindRule>): void => onChange?.({ ...value, ...change });
  const [times, escalate] = [
    t('At most this many times', '最多提醒次数'),
    t('Then tell these user ids', '之后通知这些用户 ID'),
  ];
  return (
    <div className="stack" style={{ gap: 8 }}>
      <div>
        <Switch
          id={id}
          size="small"
          checked={Boolean(value)}
          onChange={(on) => onChange?.(on ? { afterSec: 86_400 } : null)}
        />
      </div>
      {value && (
        <div className="columns" style={{ rowGap: 8 }}>
          <Duration
            label={t('First after', '首次提醒等待')}
            value={value.afterSec}
            onChange={(afterSec) => set({ afterSec: afterSec ?? undefined })}
          />
          <Duration
            label={t('Then every', '之后每隔')}
            value={value.everySec}
            onChange={(everySec) => set({ everySec })}
          />
          <div>
            <div className="faint">{times}</div>
            <InputNumber
              aria-label={times}
              min={1}
              precision={0}
              value={value.maxTimes}
              onChange={(maxTimes) => set({ maxTimes })}
            />
          </div>
          <div>
            <div className="faint">{escalate}</div>
            <TagsInput
              aria-label={escalate}
              style={{ width: '100%' }}
              value={value.escalateTo ?? []}
              onChange={(escalateTo) => set({ escalateTo })}
            />
          </div>
        </div>
      )}
    </div>
  );
}

function Duration({ label, value, onChange }: ControlProps<number | null> & { label: string }): ReactNode {
  const [unit, setUnit] = useState(() => UNITS.find((each) => (value ?? 0) % each.value === 0)?.value ?? 1);
  const count = value ? value / unit : null;
  const change = (next: number | null, inUnit: number): void => {
    setUnit(inUnit);
    onChange?.(next && Math.round(next * inUnit));
  };
  return (
    <div>
      <div className="faint">{label}</div>
      <div className="row" style={{ flexWrap: 'nowrap' }}>
        <InputNumber aria-label={label} min={0} value={count} onChange={(next) => change(next, unit)} />
        <Select
          aria-label={`${label} ${t('unit', '单位')}`}
          style={{ width: 110 }}
          options={UNITS}
          value={unit}
          onChange={(next) => change(count, next)}
        />
      </div>
    </div>
  );
}
