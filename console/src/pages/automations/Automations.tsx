import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { ACTIONS_TITLE, type Action, CreateButton, deleteAction, RowActions } from '../../components/actions.tsx';
import { DefinitionName } from '../../components/definitions.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Heading, TwoLines } from '../../components/display.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { PageTabs } from '../../components/PageTabs.tsx';
import { openLabel } from '../../components/saving.tsx';
import { OnOff } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Automation } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { ACTION_TYPES } from '../../words.ts';
import { RuleForm, TRIGGERS } from './RuleForm.tsx';
import { Runs } from './Runs.tsx';

export function Automations(): ReactNode {
  const filters = useFilters();
  const can = useCan();
  const [dialog, open] = useDialog();
  const rowActions = (rule: Automation): Action[] => [
    { label: t('Runs', '执行记录'), run: () => filters.set({ tab: 'runs', automationId: rule.id }) },
    {
      label: openLabel(can('workflow:automation:edit')),
      run: () => open((close) => <RuleForm rule={rule} onClose={close} />),
    },
    deleteAction(
      'workflow:automation:delete',
      rule.name,
      t('What it has already queued will still run.', '已经排队的动作仍会执行。'),
      () => call('DELETE', `${PATHS.automations}/${rule.id}`),
    ),
  ];

  const rules = (
    <ListTable<Automation>
      path={PATHS.automations}
      filters={filters}
      empty={t(
        'No rules yet. A rule can start a payment when a purchase is approved, for example.',
        '还没有规则。例如，可以在采购通过后自动发起付款审批。',
      )}
      columns={[
        [t('Name', '名称'), (rule) => <b>{rule.name}</b>],
        [
          t('When', '触发时机'),
          (rule) => (
            <TwoLines below={<DefinitionName id={rule.definitionId} tenantId={rule.tenantId} />}>
              {TRIGGERS[rule.trigger]}
            </TwoLines>
          ),
        ],
        [t('Then', '动作'), (rule) => rule.actions.map(({ type }) => ACTION_TYPES[type]).join(' → ')],
        [t('Order', '顺序'), (rule) => rule.sort],
        [t('Status', '状态'), (rule) => <OnOff on={rule.status === 'enabled'} />],
        [ACTIONS_TITLE, (rule) => <RowActions actions={rowActions(rule)} />],
      ]}
    />
  );

  return (
    <>
      <Heading
        title={t('Automations', '自动化')}
        about={t('Let an approval drive further work.', '让审批结果自动触发后续工作。')}
      >
        <CreateButton
          type="primary"
          label={t('New rule', '新建规则')}
          needs="workflow:automation:create"
          run={() => open((close) => <RuleForm onClose={close} />)}
        />
      </Heading>
      <PageTabs
        tabs={[
          { key: 'rules', label: t('Rules', '规则'), children: rules },
          { key: 'runs', label: t('Runs', '执行记录'), children: <Runs /> },
        ]}
      />
      {dialog}
    </>
  );
}
