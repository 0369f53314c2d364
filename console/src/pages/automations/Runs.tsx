import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { ACTIONS_TITLE, type Action, RowActions } from '../../components/actions.tsx';
import { useDialog, ViewModal } from '../../components/dialogs.tsx';
import { TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { t } from '../../language.ts';
import type { Run } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { ACTION_TYPES, getLabel, JOB_STATUSES } from '../../words.ts';
import { ActionBody } from '../events/SentBody.tsx';
import { JOB_COLUMNS } from '../jobs/columns.tsx';
import { FROZEN_RULE_WARNING } from '../jobs/words.ts';

export function Runs(): ReactNode {
  const filters = useFilters();
  const [dialog, open] = useDialog();
  const retry = (run: Run): Action | false =>
    run.status === 'dead' && {
      label: t('Retry', '重试'),
      needs: 'workflow:automation:retry',
      disabledReason:
        run.mayHaveArrived &&
        t('It may have taken effect. Settle it under “Needs attention”.', '可能已经生效，请到“待处理”中核实后处理。'),
      confirm: FROZEN_RULE_WARNING,
      run: () => call('POST', `${PATHS.automations}/runs/${run.id}/retry`),
    };
  const showBody = (run: Run): Action | false =>
    run.actionType === 'webhook' && {
      label: t('Body', '请求体'),
      needs: 'workflow:event:view',
      run: () => open((close) => <BodyModal run={run} onClose={close} />),
    };
  const describeStartedInstance = ({ targetInstanceId: id }: Run): string | false =>
    id !== null && t(`Started instance ${id}`, `已发起实例 ${id}`);
  return (
    <>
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
                below={describeStartedInstance(run)}
              >{`${run.actionIndex + 1}. ${getLabel(ACTION_TYPES, run.actionType)}`}</TwoLines>
            ),
          ],
          JOB_COLUMNS.event,
          JOB_COLUMNS.status,
          JOB_COLUMNS.cause,
          JOB_COLUMNS.created,
          [ACTIONS_TITLE, (run) => <RowActions actions={[retry(run), showBody(run)]} />],
        ]}
      />
      {dialog}
    </>
  );
}

function BodyModal({ run, onClose }: { run: Run; onClose(): void }): ReactNode {
  return (
    <ViewModal width={720} title={t('The body that was sent', '已发送的请求体')} onClose={onClose}>
      <ActionBody job={run} />
    </ViewModal>
  );
}
