import { Alert } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../api.ts';
import { ActionButton } from '../components/actions.tsx';
import { formatTime } from '../format.ts';
import { t } from '../language.ts';
import { useCan, useMe } from '../session.ts';
import type { Recovery } from '../types.ts';

export function RecoveryBanner(): ReactNode {
  const [me, can] = [useMe(), useCan()];
  const { data } = useApi<Recovery>(can('workflow:job:view') && PATHS.recovery);
  if (!data?.recovering || !data.restoredAt) return null;

  const restoredAt = formatTime(data.restoredAt);
  const endButton = (
    <ActionButton
      type="default"
      label={t('End the recovery', '结束恢复期')}
      needs="workflow:job:retry"
      confirm={{
        title: t('End the recovery?', '结束恢复期？'),
        content: t(
          'Do this once the workflow engine has published again all that came after the backup. From then on, such an event is delivered as new. What is parked stays parked.',
          '请在流程引擎补发完备份之后的全部事件后再操作。此后这类事件将按新事件投递；已挂起的作业保持不变。',
        ),
      }}
      run={() => call('POST', `${PATHS.recovery}/end`)}
    />
  );
  return (
    <Alert
      type="warning"
      showIcon
      style={{ marginBottom: 16 }}
      title={t(`Recovering from a restore at ${restoredAt}`, `已于 ${restoredAt} 从备份恢复，当前处于恢复期`)}
      description={t(
        'Events that occurred before then, or that give no time, may already have been delivered. Their outside writes are parked as unconfirmed.',
        '在此之前发生或未带发生时间的事件可能已经投递过，其外部写操作将挂起为“结果待确认”。',
      )}
      action={me.platform && endButton}
    />
  );
}
