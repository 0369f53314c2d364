import { Segmented } from 'antd';
import type { ReactNode } from 'react';
import { Heading } from '../../components/display.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import { useFilters } from '../../url-state.ts';
import { toOptions } from '../../words.ts';
import { Durations } from './Durations.tsx';
import { Reconciliation } from './Reconciliation.tsx';

const REPORTS = { durations: t('Approval times', '审批时效'), reconciliation: t('Reconciliation', '对账') };

export function Reports(): ReactNode {
  const filters = useFilters();
  const canReconcile = useCan()('workflow:event:view');
  const isReconciling = canReconcile && filters.get('tab') === 'reconciliation';
  return (
    <>
      <Heading
        title={t('Reports', '报表')}
        about={
          isReconciling
            ? t('Did the receiver get every payment?', '每一笔都送到对方系统了吗？')
            : t('Where do approvals get stuck?', '审批卡在了哪里？')
        }
      >
        {canReconcile && (
          <Segmented
            aria-label={t('Report', '报表')}
            options={toOptions(REPORTS)}
            value={isReconciling ? 'reconciliation' : 'durations'}
            onChange={(tab) => {
              filters.clear();
              filters.set({ tab });
            }}
          />
        )}
      </Heading>
      {isReconciling ? <Reconciliation /> : <Durations />}
    </>
  );
}
