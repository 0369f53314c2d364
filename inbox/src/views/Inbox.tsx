import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useTranslate } from '../language.ts';
import { type Contents, countPages, type Store, type View } from '../store.ts';
import type { Card, Choice } from '../types.ts';
import { ApprovalCard } from './ApprovalCard.tsx';
import { Bell } from './Bell.tsx';
import { DecisionDialog } from './DecisionDialog.tsx';
import { Notifications } from './Notifications.tsx';
import { Pager } from './Pager.tsx';
import { PreferenceForm } from './PreferenceForm.tsx';
import { Empty, Problem, type Tone } from './parts.tsx';
import { Tabs } from './Tabs.tsx';

const NOTICE_MS = 6_000;

interface Props {
  store: Store;
  inline: boolean;
  view: View;
  show(view: View): void;
}

export function Inbox({ store, inline, view: { tab, page }, show }: Props): VNode {
  const t = useTranslate();
  const { contents, error } = store;
  // The card is kept as it was pressed, so that a change to the list never changes what is being decided.
  const [pressed, setPressed] = useState<{ card: Card; choice: Choice }>();
  const [notice, setNotice] = useState<{ tone: Tone; text: string }>();
  useEffect(() => {
    const timer = notice && setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  const report = ({ message }: Error): void => setNotice({ tone: 'bad', text: message });

  // A button that has done its work goes away, and would take a keyboard's place in the list with it.
  const list = useRef<HTMLDivElement>(null);
  const keepFocus = (): void => list.current?.focus({ preventScroll: true });
  const [decidedCount, setDecidedCount] = useState(0);
  useLayoutEffect(() => {
    if (decidedCount > 0) keepFocus();
  }, [decidedCount]);

  function turnTo(next: number): void {
    show({ tab, page: next });
    keepFocus();
    list.current?.firstElementChild?.scrollIntoView({ block: 'nearest' });
  }

  function markRead(path: string): void {
    keepFocus();
    store.post(`notifications/${path}`).catch(report);
  }

  function renderTab(loaded: Contents): ComponentChildren {
    if (tab === 'preferences') {
      return (
        <PreferenceForm saved={loaded.preferences} save={(change) => store.savePreferences(change).catch(report)} />
      );
    }
    return (
      <>
        {tab === 'notifications' ? (
          <Notifications {...loaded.notifications} markRead={markRead} />
        ) : loaded.cards.total === 0 ? (
          <Empty>{t('Nothing is waiting for you.', '暂无待办。')}</Empty>
        ) : (
          loaded.cards.list.map((card) => (
            <ApprovalCard key={card.id} card={card} onPress={(choice) => setPressed({ card, choice })} />
          ))
        )}
        <Pager page={page} pages={countPages(loaded[tab])} onTurn={turnTo} />
      </>
    );
  }

  const body = (
    <>
      <Tabs current={tab} contents={contents} onChoose={(chosen) => show({ tab: chosen, page: 1 })} />
      {error && (
        <Problem>
          {error.message}
          <button type="button" onClick={() => store.reconnect()}>
            {t('Try again', '重试')}
          </button>
        </Problem>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll a list with no buttons */}
      <div key={tab} ref={list} id="tab-panel" class="stack" role="tabpanel" aria-labelledby={tab} tabIndex={0}>
        {contents ? renderTab(contents) : !error && <div class="empty">{t('Loading…', '加载中…')}</div>}
      </div>
      <div class="notice" role="status">
        {notice && <div class={`note ${notice.tone}`}>{notice.text}</div>}
      </div>
    </>
  );
  return (
    <>
      {inline ? body : <Bell store={store}>{body}</Bell>}
      {pressed && (
        <DecisionDialog
          {...pressed}
          isHidden={!contents}
          report={report}
          onClose={() => setPressed(undefined)}
          send={async (comment) => {
            const { state } = await store.post<Card>(`cards/${pressed.card.id}/${pressed.choice}`, { comment });
            if (state === 'closed')
              setNotice({ tone: 'good', text: t('Your decision has been recorded.', '你的审批意见已生效。') });
            // The person may have closed this dialog while they waited, and opened another.
            setPressed((current) => (current === pressed ? undefined : current));
            setDecidedCount((count) => count + 1);
          }}
        />
      )}
    </>
  );
}
