import type { VNode } from 'preact';
import type { InboxTab } from '../../inbox.js';
import { useTranslate } from '../language.ts';
import type { Contents } from '../store.ts';

export const TABS: InboxTab[] = ['cards', 'notifications', 'preferences'];

interface Props {
  current: InboxTab;
  contents: Contents | undefined;
  onChoose(tab: InboxTab): void;
}

export function Tabs({ current, contents, onChoose }: Props): VNode {
  const t = useTranslate();
  const withCount = (label: string, count: number | undefined): string => (count ? `${label} (${count})` : label);
  const labels = {
    cards: withCount(t('Approvals', '审批'), contents?.cards.waitingCount),
    notifications: withCount(t('Notifications', '通知'), contents?.notifications.unreadCount),
    preferences: t('Settings', '设置'),
  };

  function move(event: KeyboardEvent): void {
    const at = TABS.indexOf(current);
    const index = { ArrowLeft: at - 1, ArrowRight: (at + 1) % TABS.length, Home: 0, End: -1 }[event.key];
    const tab = index !== undefined && TABS.at(index);
    if (!tab) return;
    event.preventDefault();
    onChoose(tab);
    (event.currentTarget as HTMLElement).querySelector<HTMLElement>(`#${tab}`)?.focus();
  }
  return (
    <div role="tablist" onKeyDown={move}>
      {TABS.map((tab) => (
        <button
          key={tab}
          id={tab}
          type="button"
          role="tab"
          aria-selected={tab === current}
          aria-controls="tab-panel"
          tabIndex={tab === current ? 0 : -1}
          onClick={() => onChoose(tab)}
        >
          {labels[tab]}
        </button>
      ))}
    </div>
  );
}
