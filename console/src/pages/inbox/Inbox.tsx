import { Switch } from 'antd';
import type { ReactNode } from 'react';
import { call, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { ActionButton, usePerform } from '../../parts/actions.tsx';
import { Loaded, Status, Time } from '../../parts/display.tsx';
import { PageTabs } from '../../parts/filters.tsx';
import type { Card, InboxItem, Preferences } from '../../types.ts';
import { MUTABLE_KINDS, NOTIFICATION_KINDS, optionsOf } from '../../words.ts';
import { ApprovalCard } from './ApprovalCard.tsx';
import { Feed } from './Feed.tsx';
import { useLiveUpdates } from './live.ts';

const NOTIFICATIONS = 'api/me/notifications';
const PREFERENCES = 'api/me/preferences';

export function Inbox(): ReactNode {
  useLiveUpdates();
  const unread = useApi<{ unreadCount: number }>(NOTIFICATIONS, { pageSize: 1 }, false).data?.unreadCount;
  const cards = (
    <Feed<Card> path="api/me/cards" empty={t('Nothing is waiting for you.', '暂无待办。')}>
      {(card) => <ApprovalCard key={card.id} card={card} />}
    </Feed>
  );
  const notifications = (
    <div className="stack">
      {Boolean(unread) && (
        <ActionButton
          type="default"
          label={t('Mark all as read', '全部标为已读')}
          run={() => call('POST', `${NOTIFICATIONS}/read-all`)}
        />
      )}
      <Feed<InboxItem> path={NOTIFICATIONS} empty={t('No notifications.', '暂无通知。')}>
        {(item) => <Notification key={item.id} item={item} />}
      </Feed>
    </div>
  );
  return (
    <>
      <h1>{t('Inbox', '我的消息')}</h1>
      <PageTabs
        tabs={[
          { key: 'cards', label: t('Approvals', '审批'), children: cards },
          {
            key: 'notifications',
            label: t('Notifications', '通知') + (unread ? ` (${unread})` : ''),
            children: notifications,
          },
          { key: 'preferences', label: t('Settings', '设置'), children: <PreferenceSwitches /> },
        ]}
      />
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
            run={() => call('POST', `${NOTIFICATIONS}/${item.id}/read`)}
          />
        )}
      </div>
    </article>
  );
}

function PreferenceSwitches(): ReactNode {
  const [query, perform] = [useApi<Preferences>(PREFERENCES, {}, false), usePerform()];
  const channels = optionsOf({ email: t('Email', '邮件'), sms: t('SMS', '短信') });
  return (
    <Loaded query={query}>
      {(preferences) => (
        <table className="matrix">
          <thead className="faint">
            <tr>
              <th>{t('Also tell me by', '同时通过以下方式通知我')}</th>
              {channels.map(({ label }) => (
                <th key={label}>{label}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {MUTABLE_KINDS.map((kind) => (
              <tr key={kind}>
                <th>{NOTIFICATION_KINDS[kind]}</th>
                {channels.map(({ value: channel, label }) => (
                  <td key={channel}>
                    <Switch
                      aria-label={`${NOTIFICATION_KINDS[kind]} ${label}`}
                      checked={preferences[kind]?.[channel]}
                      onChange={(on) =>
                        perform({ label, run: () => call('PUT', PREFERENCES, { [kind]: { [channel]: on } }) })
                      }
                    />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Loaded>
  );
}
