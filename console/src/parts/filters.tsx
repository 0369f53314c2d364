// The controls of a list's toolbar.
import { Input } from 'antd';
import type { ReactNode } from 'react';
import type { Filters } from '../address.ts';
import { Choice } from './inputs.tsx';
import { RangePicker } from './RangePicker.tsx';

interface FilterProps {
  filters: Filters;
  name: string;
  label: string;
  width?: number;
}

export function TextFilter({ filters, name, label, width = 170 }: FilterProps): ReactNode {
  const apply = (typed: string): void => {
    if (typed.trim() !== (filters.get(name) ?? '')) filters.set({ [name]: typed.trim() });
  };
  return (
    <Input
      key={filters.get(name)}
      aria-label={label}
      placeholder={label}
      defaultValue={filters.get(name)}
      style={{ width }}
      onPressEnter={(event) => apply(event.currentTarget.value)}
      onBlur={(event) => apply(event.currentTarget.value)}
    />
  );
}

export function ChoiceFilter({
  filters,
  name,
  label,
  words,
  width = 160,
}: FilterProps & { words: Record<string, string> }): ReactNode {
  return (
    <Choice
      aria-label={label}
      placeholder={label}
      allowClear
      popupMatchSelectWidth={false}
      words={words}
      value={filters.get(name)}
      style={{ width }}
      onChange={(value) => filters.set({ [name]: value })}
    />
  );
}

export function RangeFilter({ filters }: { filters: Filters }): ReactNode {
  return <RangePicker value={filters.pick('startAt', 'endAt')} onChange={(range) => filters.set({ ...range })} />;
}
