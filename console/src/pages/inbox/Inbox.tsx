import { useQueryClient } from '@tanstack/react-query';
import { Empty, Pagination } from 'antd';
import { type ReactNode, useEffect } from 'react';
import { call, PAGE_SIZE, PATHS, useApi } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Time } from '../../components/display.tsx';
import { useLastPageIfPast } from '../../components/ListTable.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { PageTabs } from '../../components/PageTabs.tsx';
import { Status } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import { storedToken } from '../../session.ts';
import type { Card, InboxItem, Page } from '../../types.ts';
import { type Query, useFilters } from '../../url-state.ts';
import { ApprovalCard } from './ApprovalCard.tsx';
import { PreferenceSwitches } from './PreferenceSwitches.tsx';

export function Inbox(): ReactNode {
  useLiveUpdates();
  const unread = useApi<{ unreadCount: number }>(PATHS.myNotifications, { pageSize: 1 }, { live: false }).data
    ?.unreadCount;
  const waiting = useApi<{ waitingCount: number }>(PATHS.myCards, { pageSize: 1 }, { live: false }).data?.waitingCount;
  const [dialog, open] = useDialog();
  const cards = (
    <PanelList<Card>
      path={PATHS.myCards}
      query={{ waitingFirst: true }}
      empty={t('Nothing is waiting for you.', '暂无待办。')}
    >
      {(card) => <ApprovalCard key={card.id} card={card} open={open} />}
    </PanelList>
  );
  const notifications = (
    <div className="stack">
      {Boolean(unread) && (
        <ActionButton
          type="default"
          label={t('Mark all as read', '全部标为已读')}
          run={() => call('POST', `${PATHS.myNotifications}/read-all`)}
        />
      )}
      <PanelList<InboxItem> path={PATHS.myNotifications} empty={t('No notifications.', '暂无通知。')}>
        {(item) => <Notification key={item.id} item={item} />}
      </PanelList>
    </div>
  );
  return (
    <>
      <h1>{t('Inbox', '我的消息')}</h1>
      <PageTabs
        tabs={[
          { key: 'cards', label: t('Approvals', '审批') + (waiting ? ` (${waiting})` : ''), children: cards },
          {
            key: 'notifications',
            label: t('Notifications', '通知') + (unread ? ` (${unread})` : ''),
            children: notifications,
          },
          { key: 'preferences', label: t('Settings', '设置'), children: <PreferenceSwitches /> },
        ]}
      />
      {dialog}
    </>
  );
}

function Notification({ item }: { item: InboxItem }): ReactNode {
  const links = [...(item.buttons ?? []), ...(item.link ? [{ text: t('Open', '查看详情'), url: item.link }] : [])];
  return (
    <article className={`panel stack ${item.readAt ? 'greyed' : ''}`} style={{ gap: 6 }}>
      <b className="wrap">
        {!item.readAt && <Status tone="busy">{t('New', '未读')}</Status>} {item.title}
      </b>
      {item.content && <div className="wrap">{item.content}</div>}
      <div className="row">
        <span className="faint">
          <Time at={item.createdAt} />
        </span>
        {links.map(({ text, url }) => (
          <a key={text + url} href={url} target="_blank" rel="noreferrer">
            {text}
          </a>
        ))}
        {!item.readAt && (
          <ActionButton
            label={t('Mark as read', '标为已读')}
            run={() => call('POST', `${PATHS.myNotifications}/${item.id}/read`)}
          />
        )}
      </div>
    </article>
  );
}

/** A list as a column of panels, which suits a phone. */
function PanelList<Item>({
  path,
  query,
  empty,
  children,
}: {
  path: string;
  query?: Query;
  empty: string;
  children(item: Item): ReactNode;
}): ReactNode {
  const filters = useFilters();
  const page = filters.number('page') ?? 1;
  const result = useApi<Page<Item>>(path, { ...query, page, pageSize: PAGE_SIZE }, { live: false });
  useLastPageIfPast(filters, !result.isFetching && result.data?.list.length === 0 && result.data.total / PAGE_SIZE);
  return (
    <Loaded query={result}>
      {({ list, total }) => (
        <div className="stack">
          {total === 0 && <Empty image={Empty.PRESENTED_IMAGE_SIMPLE} description={empty} />}
          {list.map(children)}
          <Pagination
            align="center"
            hideOnSinglePage
            showLessItems
            showSizeChanger={false}
            current={page}
            pageSize={PAGE_SIZE}
            total={total}
            onChange={(chosen) => filters.set({ page: chosen })}
          />
        </div>
      )}
    </Loaded>
  );
}

const RECONNECT_MS = 3_000;
const SIGNED_OUT_CLOSE_CODE = 4401;

/** Reloads the screen's data at each push, and at each reconnection, since missed pushes are not sent again. */
function useLiveUpdates(): void {
  const queries = useQueryClient();
  useEffect(() => {
    let socket: WebSocket;
    let timer: number | undefined;
    function connect(): void {
      socket = new WebSocket(new URL(PATHS.socket, location.href).href.replace(/^http/, 'ws'));
      socket.onopen = () => socket.send(JSON.stringify({ type: 'auth', token: storedToken() ?? undefined }));
      socket.onmessage = () => queries.invalidateQueries();
      socket.onclose = ({ code }) => {
        if (code === SIGNED_OUT_CLOSE_CODE) void queries.invalidateQueries({ queryKey: ['me'] });
        timer = window.setTimeout(connect, RECONNECT_MS);
      };
    }
    connect();
    return () => {
      clearTimeout(timer);
      socket.onclose = null;
      socket.close();
    };
  }, [queries]);
}
