import type { VNode } from 'preact';
import { useTranslate } from '../language.ts';
import type { Contents } from '../store.ts';
import type { InboxItem } from '../types.ts';
import { Empty, Link, Time } from './parts.tsx';

type Props = Contents['notifications'] & { markRead(path: string): void };

export function Notifications({ list, total, unreadCount, markRead }: Props): VNode {
  const t = useTranslate();
  if (total === 0) return <Empty>{t('No notifications.', '暂无通知。')}</Empty>;
  return (
    <>
      {unreadCount > 0 && (
        <button type="button" class="link end" onClick={() => markRead('read-all')}>
          {t('Mark all as read', '全部标为已读')}
        </button>
      )}
      {list.map((item) => (
        <Notification key={item.id} item={item} onRead={() => markRead(`${item.id}/read`)} />
      ))}
    </>
  );
}

function Notification({ item, onRead }: { item: InboxItem; onRead(): void }): VNode {
  const t = useTranslate();
  const links = [...(item.buttons ?? []), ...(item.link ? [{ text: t('Open', '查看详情'), url: item.link }] : [])];
  return (
    <article class={item.readAt ? 'stack tight past' : 'stack tight'}>
      <b class="wrap">
        {!item.readAt && <span class="status busy">{t('New', '未读')}</span>}
        {item.title}
      </b>
      {item.content && <div class="wrap">{item.content}</div>}
      <div class="row">
        <Time at={item.createdAt} />
        {links.map(({ text, url }) => (
          <Link key={text + url} url={url}>
            {text}
          </Link>
        ))}
        {!item.readAt && (
          <button type="button" class="link end" onClick={onRead}>
            {t('Mark as read', '标为已读')}
          </button>
        )}
      </div>
    </article>
  );
}
