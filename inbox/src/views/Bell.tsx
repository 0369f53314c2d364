import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { useTranslate } from '../language.ts';
import type { Store } from '../store.ts';
import { Modal } from './Modal.tsx';
import { formatZone, Icon } from './parts.tsx';

const MAX_COUNT = 99;

/** The bell with its count, and the panel that it opens. */
export function Bell({ store, children }: { store: Store; children: ComponentChildren }): VNode {
  const t = useTranslate();
  const bell = useRef<HTMLButtonElement>(null);
  /** Where the bell is, while the panel is open. */
  const [anchor, setAnchor] = useState<DOMRect>();
  const [open, close] = [() => setAnchor(bell.current?.getBoundingClientRect()), () => setAnchor(undefined)];
  useEffect(() => {
    if (!anchor) return;
    addEventListener('resize', open);
    return () => removeEventListener('resize', open);
  }, [anchor]);

  const { contents, error } = store;
  const [unread, waiting] = [contents?.notifications.unreadCount ?? 0, contents?.cards.waitingCount ?? 0];
  const [title, zone] = [t('Inbox', '我的消息'), formatZone(new Date())];
  const counted = t(
    `Inbox: ${unread} unread, ${waiting} to approve`,
    `我的消息：${unread} 条未读，${waiting} 项待审批`,
  );
  const label = error ? `${title}: ${error.message}` : contents ? counted : title;
  return (
    <>
      <button
        ref={bell}
        type="button"
        class="bell icon"
        part="bell"
        title={label}
        aria-label={label}
        aria-haspopup="dialog"
        aria-expanded={anchor !== undefined}
        onClick={() => {
          open();
          void store.refresh();
        }}
      >
        <Icon name="bell" />
        {(error || unread + waiting > 0) && (
          <span class={error ? 'badge stale' : 'badge'} part="badge">
            {unread > MAX_COUNT ? `${MAX_COUNT}+` : unread || (error && '!')}
          </span>
        )}
      </button>
      {anchor && (
        <Modal
          class="panel"
          label={title}
          style={{ '--bell-right': `${anchor.right}px`, '--bell-bottom': `${anchor.bottom}px` }}
          onDismiss={close}
        >
          <div class="heading row">
            <h2>{title}</h2>
            <span class="faint">{t(`Times in ${zone}`, `时区 ${zone}`)}</span>
            <button type="button" class="icon" aria-label={t('Close', '关闭')} onClick={close}>
              <Icon name="close" />
            </button>
          </div>
          {children}
        </Modal>
      )}
    </>
  );
}
