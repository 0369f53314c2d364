import { LoadingOutlined, MoreOutlined, PlusOutlined } from '@ant-design/icons';
import { App, Button, type ButtonProps, Dropdown, Tooltip } from 'antd';
import { type MouseEvent, type ReactNode, type SyntheticEvent, useRef, useState } from 'react';
import { t } from '../language.ts';
import { useCan } from '../session.ts';
import type { Permission } from '../types.ts';
import { type Notice, useNotice, useRefresh } from './feedback.ts';

const ROW_BUTTONS = 3;
const DOUBLE_CLICK_MS = 600;

export interface Action {
  label: string;
  /** The action is hidden from a caller who lacks this permission. */
  needs?: Permission;
  /** If set, the action is disabled, and this is shown as the reason. */
  disabledReason?: string | false | null;
  confirm?: false | { title: string; content: ReactNode };
  danger?: boolean;
  /** If it resolves to a notice, the notice is shown. */
  run(): unknown;
}

/**
 * Returns a function that performs an action: it confirms if needed, runs it, shows the result, and refreshes the
 * screen.
 */
export function usePerform(): (action: Action) => Promise<void> {
  const { modal, message } = App.useApp();
  const [notify, refresh] = [useNotice(), useRefresh()];
  return async ({ label, confirm, danger, run }) => {
    const buttons = {
      okText: label,
      cancelText: t('Back', '返回'),
      okButtonProps: { danger },
      focusable: { autoFocusButton: 'cancel' as const },
    };
    if (confirm && !(await modal.confirm({ ...confirm, ...buttons }))) return;
    try {
      const running = run();
      if (!(running instanceof Promise)) return;
      const result = await running;
      if (typeof result === 'string' || result?.warning) notify(result as Notice);
    } catch (error) {
      void message.error((error as Error).message, 6);
    }
    await refresh();
  };
}

/** Like `usePerform`, and also returns whether the action's request is under way. */
export function useBusyPerform(): [(action: Action) => Promise<void>, boolean] {
  const perform = usePerform();
  const [busy, setBusy] = useState(false);
  function run(action: Action): unknown {
    const running = action.run();
    setBusy(running instanceof Promise);
    return running;
  }
  return [(action) => perform({ ...action, run: () => run(action) }).finally(() => setBusy(false)), busy];
}

let lastClick: { target: EventTarget; x: number; y: number; at: number } | undefined;

/**
 * Detects the second click of a double click. The first may have removed its row, and so moved the next row's button
 * under the pointer.
 */
function isSecondClick({ detail, currentTarget: target, clientX: x, clientY: y, timeStamp: at }: MouseEvent): boolean {
  if (detail === 0) return false;
  const last = lastClick;
  lastClick = { target, x, y, at };
  const isOnAnotherButton =
    last && last.target !== target && at - last.at < DOUBLE_CLICK_MS && Math.hypot(x - last.x, y - last.y) < 4;
  return detail > 1 || isOnAnotherButton === true;
}

export function ActionButton({
  type = 'link',
  icon,
  ...action
}: Action & Pick<ButtonProps, 'type' | 'icon'>): ReactNode {
  const can = useCan();
  const [perform, busy] = useBusyPerform();
  if (action.needs && !can(action.needs)) return null;

  async function click(event: MouseEvent): Promise<void> {
    if (isSecondClick(event) || busy || action.disabledReason) return;
    await perform(action);
  }
  // Use `aria-disabled` rather than `disabled`, so that a keyboard user can still focus the button and get the reason.
  const blocked = action.disabledReason
    ? {
        'aria-disabled': true,
        type: type === 'link' ? ('text' as const) : ('dashed' as const),
        danger: false,
        style: { color: 'var(--faint)', cursor: 'not-allowed' },
      }
    : {};
  return (
    <Tooltip title={action.disabledReason} trigger={['hover', 'focus']}>
      <Button
        type={type}
        size={type === 'link' ? 'small' : 'middle'}
        icon={busy ? <LoadingOutlined aria-hidden /> : icon}
        danger={action.danger}
        aria-busy={busy}
        onClick={click}
        {...blocked}
      >
        {action.label}
      </Button>
    </Tooltip>
  );
}

export function CreateButton({ type = 'default', ...action }: Action & Pick<ButtonProps, 'type'>): ReactNode {
  return <ActionButton type={type} icon={<PlusOutlined aria-hidden />} {...action} />;
}

/** A row's actions: the first few as buttons, and the rest in a menu. */
export function RowActions({ actions }: { actions: (Action | false)[] }): ReactNode {
  const can = useCan();
  const [perform, busy] = useBusyPerform();
  const more = useRef<HTMLButtonElement>(null);
  const allowed = actions.filter((action) => action !== false).filter(({ needs }) => !needs || can(needs));
  const items = allowed.slice(ROW_BUTTONS).map((action) => ({
    key: action.label,
    label: action.label,
    danger: action.danger,
    disabled: busy || Boolean(action.disabledReason),
    onClick({ domEvent }: { domEvent: SyntheticEvent }) {
      // Otherwise the same Enter would also press the button that a dialog focuses first.
      domEvent.preventDefault();
      // The menu is about to close, so focus its button. A dialog then returns the focus there.
      more.current?.focus();
      return perform(action);
    },
  }));
  return (
    <span className="nowrap">
      {allowed.slice(0, ROW_BUTTONS).map((action) => (
        <ActionButton key={action.label} {...action} />
      ))}
      {items.length > 0 && (
        <Dropdown menu={{ items }} trigger={['click']} autoFocus>
          <Button
            type="text"
            size="small"
            aria-label={t('More', '更多')}
            aria-busy={busy}
            ref={more}
            icon={busy ? <LoadingOutlined /> : <MoreOutlined />}
          />
        </Dropdown>
      )}
    </span>
  );
}

export function deleteAction(
  needs: Permission | undefined,
  name: string,
  consequence: string,
  run: () => Promise<unknown>,
): Action {
  return {
    label: t('Delete', '删除'),
    needs,
    danger: true,
    confirm: { title: t(`Delete “${name}”?`, `删除“${name}”？`), content: consequence },
    run,
  };
}

export const ACTIONS_TITLE = t('Actions', '操作');
