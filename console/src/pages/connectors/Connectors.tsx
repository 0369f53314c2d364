import { PlusOutlined } from '@ant-design/icons';
import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { ACTIONS_TITLE, type Action, ActionButton, deleteAction, RowActions } from '../../components/actions.tsx';
import { labelTypes, useConnectorTypes } from '../../components/connectors.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Heading, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { OnOff, Status } from '../../components/statuses.tsx';
import { EMPTY_VALUE, formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { Connector } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { getLabel } from '../../words.ts';
import { CALL_FILTERS, CallsDrawer } from './CallsDrawer.tsx';
import { ConnectorForm } from './ConnectorForm.tsx';
import { ConnectorTestModal } from './ConnectorTestModal.tsx';

const BREAKER_STATES = {
  closed: t('Failing', '调用失败'),
  open: t('Holding calls after failures', '已熔断'),
  halfOpen: t('About to try again', '即将试探恢复'),
};

const describeCertificateExpiry = (time: string): string => t(`Certificate until ${time}`, `证书有效期至 ${time}`);

export function Connectors(): ReactNode {
  const filters = useFilters();
  const calls = useFilters(CALL_FILTERS);
  const [me, types] = [useMe(), useConnectorTypes()];
  const labels = labelTypes(types);
  const [dialog, open] = useDialog();

  function rowActions(row: Connector): (Action | false)[] {
    const isOwn = me.platform || row.tenantId !== null;
    return [
      { label: t('Calls', '调用记录'), run: () => calls.set({ of: row.id }) },
      isOwn && {
        label: t('Edit', '编辑'),
        needs: 'workflow:connector:edit',
        run: () => open((close) => <ConnectorForm connector={row} onClose={close} />),
      },
      isOwn && {
        label: t('Test', '测试'),
        needs: 'workflow:connector:edit',
        run: () => open((close) => <ConnectorTestModal connector={row} onClose={close} />),
      },
      isOwn &&
        deleteAction(
          'workflow:connector:delete',
          row.name,
          t('Its credentials are deleted with it.', '其凭据会一并删除。'),
          () => call('DELETE', `${PATHS.connectors}/${row.id}`),
        ),
    ];
  }

  return (
    <>
      <Heading
        title={t('Connectors', '连接器')}
        about={t(
          'How to reach outside systems: addresses, credentials and limits.',
          '集中管理外部系统的地址、凭据、限流和熔断。',
        )}
      >
        <ActionButton
          type="primary"
          icon={<PlusOutlined aria-hidden />}
          label={t('New connector', '新建连接器')}
          needs="workflow:connector:create"
          run={() => open((close) => <ConnectorForm onClose={close} />)}
        />
      </Heading>
      <div className="panel">
        <ListTable<Connector>
          path={PATHS.connectors}
          filters={filters}
          query={filters.pick('keyword', 'type')}
          empty={t(
            'No connectors yet. Email, SMS and chat bots each need one.',
            '还没有连接器。邮件、短信和群机器人都需要先建连接器。',
          )}
          toolbar={
            <>
              <TextFilter
                filters={filters}
                name="keyword"
                label={t('Search name or code', '搜索名称或编码')}
                width={220}
              />
              <ChoiceFilter filters={filters} name="type" label={t('Type', '类型')} words={labels} />
            </>
          }
          columns={[
            [
              t('Name', '名称'),
              (row) => (
                <TwoLines below={row.code}>
                  <b>{row.name}</b> {row.shared && <Status tone="busy">{t('Shared', '共享')}</Status>}
                </TwoLines>
              ),
            ],
            [
              t('Type', '类型'),
              ({ type, config }) => {
                const [first] = types.find(({ name }) => name === type)?.fields ?? [];
                return <TwoLines below={String(config[first?.name ?? ''] ?? '')}>{getLabel(labels, type)}</TwoLines>;
              },
            ],
            [
              t('Status', '状态'),
              ({ status, breakerState, failing, certExpiresAt }) => (
                <TwoLines below={certExpiresAt && describeCertificateExpiry(formatTime(certExpiresAt))}>
                  {status === 'enabled' && (breakerState !== 'closed' || failing) ? (
                    <Status tone="warn">{BREAKER_STATES[breakerState]}</Status>
                  ) : (
                    <OnOff on={status === 'enabled'} />
                  )}
                </TwoLines>
              ),
            ],
            [
              t('Rate limit', '限流'),
              (row) =>
                row.rateLimitEnabled
                  ? t(
                      `${row.rateLimitMax} in ${row.rateLimitWindowSec} s`,
                      `每 ${row.rateLimitWindowSec} 秒 ${row.rateLimitMax} 次`,
                    )
                  : EMPTY_VALUE,
            ],
            [ACTIONS_TITLE, (row) => <RowActions actions={rowActions(row)} />],
          ]}
        />
      </div>
      <CallsDrawer />
      {dialog}
    </>
  );
}
