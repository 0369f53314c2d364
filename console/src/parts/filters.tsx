// Filters, and whatever is open, live in the URL: a reload or a shared link shows the same thing.
import { DatePicker, Input, Select, Tabs } from 'antd';
import dayjs, { type Dayjs } from 'dayjs';
import type { ReactNode } from 'react';
import { Link, useSearchParams } from 'react-router';
import { type Query, withQuery } from '../api.ts';
import { t } from '../language.ts';
import { chosenTenant } from '../session.ts';
import { optionsOf } from '../words.ts';

export interface Filters {
  get(name: string): string | undefined;
  pick(...names: string[]): Query;
  /** Goes back to the first page, unless the change is to the page or only opens something. */
  set(changes: Query, options?: { keepPage: boolean }): void;
  clear(): void;
}

/** A list that shares the screen with another keeps its names apart with a prefix. */
export function useFilters(prefix = ''): Filters {
  const [params, setParams] = useSearchParams();
  const get = (name: string): string | undefined => params.get(prefix + name) || undefined;
  const change = (edit: (next: URLSearchParams) => void): void => {
    // From the address bar, since two changes in a row must not undo each other.
    const next = new URLSearchParams(location.hash.split('?')[1]);
    edit(next);
    setParams(next);
  };
  return {
    get,
    pick: (...names) => Object.fromEntries(names.map((name) => [name, get(name)])),
    set: (changes, options) =>
      change((next) => {
        if (!options?.keepPage) next.delete(`${prefix}page`);
        for (const [name, value] of Object.entries(changes)) {
          if (value === undefined || value === null || value === '') next.delete(prefix + name);
          else next.set(prefix + name, String(value));
        }
      }),
    clear: () =>
      change((next) => {
        for (const name of [...next.keys()]) if (name.startsWith(prefix) && name !== 'tenant') next.delete(name);
      }),
  };
}

/** The id of what a drawer shows, and the function that opens or closes it. */
export function useOpened(name: string): [string | undefined, (id?: string | number) => void] {
  const filters = useFilters();
  return [filters.get(name), (id) => filters.set({ [name]: id }, { keepPage: true })];
}

export function PageLink({ to, query, children }: { to: string; query?: Query; children: ReactNode }): ReactNode {
  return <Link to={withQuery(to, { tenant: chosenTenant(), ...query })}>{children}</Link>;
}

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
    <Select
      aria-label={label}
      placeholder={label}
      allowClear
      virtual={false}
      popupMatchSelectWidth={false}
      options={optionsOf(words)}
      value={filters.get(name)}
      style={{ width }}
      onChange={(value) => filters.set({ [name]: value })}
    />
  );
}

export interface Range {
  startAt?: string;
  endAt?: string;
}

/** Times are picked in the browser's zone, and travel in UTC. */
export function RangePicker({
  value = {},
  onChange,
  id,
}: {
  value?: Range;
  onChange?(range: Range): void;
  id?: string;
}): ReactNode {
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

export function RangeFilter({ filters }: { filters: Filters }): ReactNode {
  return <RangePicker value={filters.pick('startAt', 'endAt')} onChange={(range) => filters.set({ ...range })} />;
}

export interface Tab {
  key: string;
  label: string;
  children: ReactNode;
}

export function PageTabs({ tabs }: { tabs: (Tab | false)[] }): ReactNode {
  const filters = useFilters();
  const items = tabs.filter((tab) => tab !== false);
  const active = items.find(({ key }) => key === filters.get('tab')) ?? items[0];
  function open(tab: string): void {
    filters.clear();
    filters.set({ tab });
  }
  return (
    <Tabs
      className="panel"
      style={{ paddingTop: 4 }}
      destroyOnHidden
      items={items}
      activeKey={active?.key}
      onChange={open}
    />
  );
}
