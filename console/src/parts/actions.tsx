import { MoreOutlined } from '@ant-design/icons';
import { useQueryClient } from '@tanstack/react-query';
import { App, Button, type ButtonProps, Dropdown, Tooltip } from 'antd';
import { type ReactNode, type SyntheticEvent, useState } from 'react';
import { t } from '../language.ts';
import { useCan } from '../session.ts';
import type { Permission } from '../types.ts';

const ROW_BUTTONS = 3;

export interface Action {
  label: string;
  /** Without it, the action is not shown at all. */
  needs?: Permission;
  /** Why it cannot be done just now. */
  whyNot?: string | false | null;
  confirm?: false | { title: string; content: ReactNode };
  danger?: boolean;
  /** A text that it gives back is shown as its result. */
  run(): unknown;
}

/** Gives the function that performs an action: asks first if it must, reports, and refreshes what is on screen. */
export function usePerform(): (action: Action) => Promise<void> {
  const { modal, message } = App.useApp();
  const queries = useQueryClient();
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
      if (typeof result === 'string') void message.success(result);
    } catch (error) {
      void message.error((error as Error).message, 6);
    }
    await queries.invalidateQueries();
  };
}

export function ActionButton({
  type = 'link',
  icon,
  ...action
}: Action & Pick<ButtonProps, 'type' | 'icon'>): ReactNode {
  const can = useCan();
  const perform = usePerform();
  const [busy, setBusy] = useState(false);
  if (action.needs && !can(action.needs)) return null;

  async function click(): Promise<void> {
    if (busy || action.whyNot) return;
    setBusy(true);
    await perform(action).finally(() => setBusy(false));
  }
  // Not `disabled`, so that the keyboard can still reach it and be told why.
  const blocked = action.whyNot
    ? {
        'aria-disabled': true,
        type: type === 'link' ? ('text' as const) : ('dashed' as const),
        danger: false,
        style: { color: 'var(--faint)', cursor: 'not-allowed' },
      }
    : {};
  return (
    <Tooltip title={action.whyNot} trigger={['hover', 'focus']}>
      <Button
        type={type}
        size={type === 'link' ? 'small' : 'middle'}
        icon={icon}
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

/** A row's actions: the first few as buttons, and the rest in a menu. */
export function RowActions({ actions }: { actions: (Action | false)[] }): ReactNode {
  const can = useCan();
  const perform = usePerform();
  const allowed = actions.filter((action) => action !== false).filter(({ needs }) => !needs || can(needs));
  const items = allowed.slice(ROW_BUTTONS).map((action) => ({
    key: action.label,
    label: action.label,
    danger: action.danger,
    onClick({ domEvent }: { domEvent: SyntheticEvent }) {
      // Or the same Enter would also press whatever a dialog focuses first.
      domEvent.preventDefault();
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
          <Button type="text" size="small" aria-label={t('More', '更多')} icon={<MoreOutlined />} />
        </Dropdown>
      )}
    </span>
  );
}

export function deleteAction(
  needs: Permission,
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

export const ACTIONS = t('Actions', '操作');
