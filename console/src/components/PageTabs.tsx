import { Tabs } from 'antd';
import type { ReactNode } from 'react';
import { useFilters } from '../url-state.ts';

interface Tab {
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
