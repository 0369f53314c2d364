import { Switch } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import {
  ACTIONS_TITLE,
  type Action,
  ActionButton,
  CreateButton,
  deleteAction,
  RowActions,
  useBusyPerform,
} from '../../components/actions.tsx';
import { DefinitionFilter } from '../../components/definitions.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Heading, TwoLines } from '../../components/display.tsx';
import { LISTENS_TO_COLUMN } from '../../components/events.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { openLabel } from '../../components/saving.tsx';
import { OnOff } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Subscription } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { BackfillModal } from './BackfillModal.tsx';
import { DELIVERY_FILTERS, DeliveryDrawer } from './DeliveryDrawer.tsx';
import { FeedModal } from './FeedModal.tsx';
import { HEALTH_STATES, Health } from './Health.tsx';
import { SecretModal } from './SecretModal.tsx';
import { SubscriptionForm } from './SubscriptionForm.tsx';
import { SubscriptionTestModal } from './SubscriptionTestModal.tsx';

const EDIT_PERMISSION = 'workflow:event-subscription:edit';

export function Subscriptions(): ReactNode {
  const filters = useFilters();
  const deliveries = useFilters(DELIVERY_FILTERS);
  const can = useCan();
  const [dialog, open] = useDialog();
  const showDeliveries = (of: number | 'all'): void => deliveries.set({ of });

  function rowActions(row: Subscription): (Action | false)[] {
    const path = `${PATHS.subscriptions}/${row.id}`;
    const isPush = row.mode === 'push';
    const paused = row.health.state === 'paused';
    return [
      { label: t('Deliveries', '投递记录'), needs: 'workflow:event-delivery:view', run: () => showDeliveries(row.id) },
      {
        label: openLabel(can(EDIT_PERMISSION)),
        run: () => open((close) => <SubscriptionForm subscription={row} onClose={close} />),
      },
      !isPush && {
        label: t('How to pull', '拉取方法'),
        run: () => open((close) => <FeedModal subscription={row} onClose={close} />),
      },
      isPush && {
        label: t('Test', '测试'),
        needs: EDIT_PERMISSION,
        run: () => open((close) => <SubscriptionTestModal subscription={row} onClose={close} />),
      },
      isPush && {
        label: t('Secret and verification', '密钥与验签'),
        needs: 'workflow:event-subscription:secret',
        run: () => open((close) => <SecretModal subscription={row} onClose={close} />),
      },
      {
        label: paused ? t('Resume', '恢复投递') : t('Pause', '暂停投递'),
        needs: EDIT_PERMISSION,
        run: () => call('POST', `${path}/${paused ? 'resume' : 'pause'}`),
      },
      {
        label: t('Send missed events', '补发历史事件'),
        needs: 'workflow:event-delivery:retry',
        run: () => open((close) => <BackfillModal subscription={row} onClose={close} />),
      },
      deleteAction(
        'workflow:event-subscription:delete',
        row.name,
        t(
          'Deliveries that are still waiting will not be sent. Its history is kept.',
          '尚未发出的投递将不再发送，历史记录会保留。',
        ),
        () => call('DELETE', path),
      ),
    ];
  }

  return (
    <>
      <Heading
        title={t('Event subscriptions', '事件订阅')}
        about={t(
          'Carry approval events to other systems: as signed webhooks, through a broker, or for them to pull.',
          '通过带签名的 Webhook、消息队列或拉取，把审批事件交给其他系统。',
        )}
      >
        <ActionButton
          type="default"
          label={t('All deliveries', '全部投递记录')}
          needs="workflow:event-delivery:view"
          run={() => showDeliveries('all')}
        />
        <CreateButton
          type="primary"
          label={t('New subscription', '新建订阅')}
          needs="workflow:event-subscription:create"
          run={() => open((close) => <SubscriptionForm onClose={close} />)}
        />
      </Heading>
      <div className="panel">
        <ListTable<Subscription>
          path={PATHS.subscriptions}
          filters={filters}
          query={filters.pick('keyword', 'definitionId', 'enabled', 'state')}
          empty={t(
            'No subscriptions yet. Create one to start sending events.',
            '还没有订阅。新建一个即可开始推送事件。',
          )}
          toolbar={
            <>
              <TextFilter
                filters={filters}
                name="keyword"
                label={t('Search name or URL', '搜索名称或地址')}
                width={220}
              />
              <DefinitionFilter filters={filters} />
              <ChoiceFilter
                filters={filters}
                name="enabled"
                label={t('On or off', '启用状态')}
                words={{ true: t('Enabled', '已启用'), false: t('Disabled', '已停用') }}
              />
              <ChoiceFilter filters={filters} name="state" label={t('Health', '健康状况')} words={HEALTH_STATES} />
            </>
          }
          columns={[
            [
              t('Name', '名称'),
              (row) => (
                <TwoLines below={row.url ?? t('Pulled by its receiver', '由接收方拉取')}>
                  <b title={row.description ?? undefined}>{row.name}</b>
                </TwoLines>
              ),
            ],
            LISTENS_TO_COLUMN,
            [t('Health', '健康状况'), (row) => <Health of={row} />],
            [t('Enabled', '启用'), (row) => <EnabledSwitch subscription={row} />],
            [ACTIONS_TITLE, (row) => <RowActions actions={rowActions(row)} />],
          ]}
        />
      </div>
      <DeliveryDrawer />
      {dialog}
    </>
  );
}

function EnabledSwitch({
  subscription: { id, name, enabled, health, mode },
}: {
  subscription: Subscription;
}): ReactNode {
  const can = useCan();
  const [perform, busy] = useBusyPerform();
  if (!can(EDIT_PERMISSION)) return <OnOff on={enabled} />;
  const skipped = mode === 'push' ? health.backlog : 0;
  const toggle: Action = {
    label: t('Disable', '停用'),
    confirm: enabled && {
      title: t(`Disable “${name}”?`, `停用“${name}”？`),
      content: t(
        `It will miss new events. Waiting deliveries that will be skipped: ${skipped}. To hold events for later, pause it instead.`,
        `停用期间的事件不会投递，等待中的 ${skipped} 条投递也会被跳过。如果只是想暂缓，请使用“暂停投递”。`,
      ),
    },
    run: () => call('PATCH', `${PATHS.subscriptions}/${id}/toggle`, { enabled: !enabled }),
  };
  return (
    <Switch
      size="small"
      aria-label={t(`Enable ${name}`, `启用 ${name}`)}
      checked={enabled}
      loading={busy}
      onChange={() => perform(toggle)}
    />
  );
}
