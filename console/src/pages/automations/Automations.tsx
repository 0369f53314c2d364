import { PlusOutlined } from '@ant-design/icons';
import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { t } from '../../language.ts';
import { ACTIONS, type Action, ActionButton, deleteAction, RowActions } from '../../parts/actions.tsx';
import { Heading, Time, TwoLines } from '../../parts/display.tsx';
import { ChoiceFilter, PageTabs, TextFilter, useFilters } from '../../parts/filters.tsx';
import { useDialog } from '../../parts/forms.tsx';
import { DefinitionName } from '../../parts/inputs.tsx';
import { ListTable } from '../../parts/ListTable.tsx';
import { OnOff } from '../../parts/statuses.tsx';
import type { Automation, Run } from '../../types.ts';
import { ACTION_TYPES, JOB_STATUSES, wordFor } from '../../words.ts';
import { JOB_COLUMNS } from '../jobs/columns.tsx';
import { RuleForm, TRIGGERS } from './RuleForm.tsx';

export function Automations(): ReactNode {
  const [filters, [dialog, open]] = [useFilters(), useDialog()];
  const actionsOf = (rule: Automation): Action[] => [
    { label: t('Runs', '执行记录'), run: () => filters.set({ tab: 'runs', automationId: rule.id }) },
    {
      label: t('Edit', '编辑'),
      needs: 'workflow:automation:edit',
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
        [ACTIONS, (rule) => <RowActions actions={actionsOf(rule)} />],
      ]}
    />
  );

  return (
    <>
      <Heading
        title={t('Automations', '自动化')}
        about={t('Let an approval drive further work.', '让审批结果自动触发后续工作。')}
      >
        <ActionButton
          type="primary"
          icon={<PlusOutlined aria-hidden />}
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

function Runs(): ReactNode {
  const filters = useFilters();
  const retry = (run: Run): Action | false =>
    run.status === 'dead' && {
      label: t('Retry', '重试'),
      needs: 'workflow:automation:retry',
      whyNot:
        run.mayHaveArrived &&
        t('It may have taken effect. Settle it under “Needs attention”.', '可能已经生效，请到“待处理”中核实后处理。'),
      run: () => call('POST', `${PATHS.automations}/runs/${run.id}/retry`),
    };
  const started = ({ targetInstanceId: id }: Run): string | false =>
    id !== null && t(`Started instance ${id}`, `已发起实例 ${id}`);
  return (
    <ListTable<Run>
      path={`${PATHS.automations}/runs`}
      filters={filters}
      query={filters.pick('automationId', 'instanceId', 'status')}
      empty={t('No rule has run yet.', '还没有执行记录。')}
      toolbar={
        <>
          <ChoiceFilter filters={filters} name="status" label={t('Status', '状态')} words={JOB_STATUSES} />
          <TextFilter filters={filters} name="instanceId" label={t('Instance id', '实例 ID')} width={120} />
          <TextFilter filters={filters} name="automationId" label={t('Rule id', '规则 ID')} width={120} />
        </>
      }
      columns={[
        JOB_COLUMNS.id,
        [t('Rule', '规则'), (run) => run.automationName],
        [
          t('Action', '动作'),
          (run) => (
            <TwoLines
              below={started(run)}
            >{`${run.actionIndex + 1}. ${wordFor(ACTION_TYPES, run.actionType)}`}</TwoLines>
          ),
        ],
        JOB_COLUMNS.event,
        JOB_COLUMNS.status,
        JOB_COLUMNS.cause,
        [t('Created', '创建时间'), (run) => <Time at={run.createdAt} />],
        [ACTIONS, (run) => <RowActions actions={[retry(run)]} />],
      ]}
    />
  );
}
