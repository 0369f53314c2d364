// The controls of a list's toolbar.
import { Input } from 'antd';
import { type ReactNode, useEffect, useState } from 'react';
import type { Filters } from '../url-state.ts';
import { Choice } from './inputs.tsx';
import { RangePicker } from './RangePicker.tsx';

interface FilterProps {
  filters: Filters;
  name: string;
  label: string;
  width?: number;
}

export function TextFilter({ filters, name, label, width = 170 }: FilterProps): ReactNode {
  const applied = filters.get(name) ?? '';
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped(applied), [applied]);
  function apply(): void {
    if (typed.trim() !== applied) filters.set({ [name]: typed.trim() });
  }
  return (
    <Input
      aria-label={label}
      placeholder={label}
      value={typed}
      style={{ width }}
      onChange={({ target }) => setTyped(target.value)}
      onPressEnter={apply}
      onBlur={apply}
    />
  );
}

export function ChoiceFilter({
  filters,
  name,
  label,
  words,
  width = 160,
  isSearchable,
  onOpenChange,
}: FilterProps & {
  words: Record<string, string>;
  isSearchable?: boolean;
  onOpenChange?(open: boolean): void;
}): ReactNode {
  return (
    <Choice
      aria-label={label}
      placeholder={label}
      allowClear
      showSearch={isSearchable && { optionFilterProp: 'label' }}
      popupMatchSelectWidth={false}
      words={words}
      onOpenChange={onOpenChange}
      value={filters.get(name)}
      style={{ width }}
      onChange={(value) => filters.set({ [name]: value })}
    />
  );
}

export function RangeFilter({ filters }: { filters: Filters }): ReactNode {
  return <RangePicker value={filters.pick('startAt', 'endAt')} onChange={(range) => filters.set({ ...range })} />;
}
