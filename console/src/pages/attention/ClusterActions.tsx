// The repairs that act on a whole cluster. Each says how many jobs it will take before it takes any.

import { Alert } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import type { Action } from '../../components/actions.tsx';
import { ActionButton } from '../../components/actions.tsx';
import { summariseBatch } from '../../components/batches.ts';
import { useDialog } from '../../components/dialogs.tsx';
import type { Notice } from '../../components/feedback.ts';
import { formatCount, formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import type { BatchResult, FailureCluster } from '../../types.ts';
import { chosenTenant } from '../../url-state.ts';
import { confirmCancel, ResolveModal } from '../jobs/repairs.tsx';
import { FROZEN_RULE_WARNING, MAY_HAVE_ARRIVED } from '../jobs/words.ts';

const REPEAT_IS_SAFE = t(
  'This receiver is now set to ignore repeats, so these can be sent again.',
  '该接收方已设置为会去重，可以再次发送这些请求。',
);
const CAN_BE_ASKED = t(
  'This receiver can now be asked. The bus sends again only those that it says it did not apply.',
  '现在可以向该接收方查询；只有对方答复“未处理”的请求才会再次发送。',
);

function describeWhenSafe({ firstAt }: FailureCluster): string {
  const since = formatTime(firstAt);
  return t(
    `That is safe if it has kept a record of every request since ${since}. If it began later, check the earlier ones with it first.`,
    `只要接收方保留了 ${since} 以来的全部请求记录，这样做就是安全的；如果它之后才开始记录，请先核实更早的请求。`,
  );
}

/** It takes only the jobs that had died when `cluster` was read. */
async function repairCluster(
  { target, deadReason, errorCode, lastAt }: FailureCluster,
  verb: string,
  fields?: object,
): Promise<Notice> {
  const choice = { target, deadReason, errorCode, lastAt, tenantId: chosenTenant(), ...fields };
  const total: BatchResult = { count: 0, skipped: {} };
  for (let afterId: number | null = 0; afterId !== null; ) {
    const result: BatchResult & { nextAfterId: number | null } = await call(
      'POST',
      `${PATHS.jobs}/failure-clusters/${verb}`,
      { ...choice, afterId },
    );
    total.count += result.count;
    for (const [reason, count] of Object.entries(result.skipped))
      total.skipped[reason] = (total.skipped[reason] ?? 0) + count;
    afterId = result.nextAfterId;
  }
  return summariseBatch(total);
}

export function ClusterActions({ cluster }: { cluster: FailureCluster }): ReactNode {
  const [dialog, open] = useDialog();
  const [all, isParked] = [formatCount(cluster.count), cluster.deadReason === 'unconfirmed'];
  const [dropsRepeats, canBeAsked] = [isParked && cluster.dropsRepeats, isParked && cluster.canBeAsked];
  const resendNotes = [
    dropsRepeats ? `${REPEAT_IS_SAFE} ${describeWhenSafe(cluster)}` : isParked && MAY_HAVE_ARRIVED.content,
    cluster.jobType === 'automation_action' && FROZEN_RULE_WARNING.content,
    t('They keep their operation keys.', '操作键保持不变。'),
  ];
  const actions: (Action | false)[] = [
    canBeAsked && {
      label: t(`Ask about all ${all}`, `查询全部 ${all} 条`),
      needs: 'workflow:job:retry',
      confirm: {
        title: t(`Ask the receiver about ${all}?`, `向接收方查询这 ${all} 条？`),
        content: describeWhenSafe(cluster),
      },
      run: () => repairCluster(cluster, 'ask'),
    },
    {
      label: t(`Send all ${all} again`, `再次发送全部 ${all} 条`),
      needs: 'workflow:job:retry',
      confirm: {
        title: t(`Send ${all} again?`, `再次发送这 ${all} 条？`),
        content: resendNotes.filter(Boolean).join(' '),
      },
      run: () => repairCluster(cluster, 'retry'),
    },
    isParked && {
      label: t(`All ${all} arrived`, `全部 ${all} 条已送达`),
      needs: 'workflow:job:resolve',
      run: () =>
        open((close) => (
          <ResolveModal
            title={t(`Record that ${all} arrived`, `确认这 ${all} 条已送达`)}
            submit={(note) => repairCluster(cluster, 'resolve', note)}
            onClose={close}
          />
        )),
    },
    {
      label: t(`Give up on all ${all}`, `放弃全部 ${all} 条`),
      needs: 'workflow:job:cancel',
      danger: true,
      confirm: confirmCancel(cluster.count),
      run: () => repairCluster(cluster, 'cancel'),
    },
  ];
  return (
    <>
      {(dropsRepeats || canBeAsked) && (
        <Alert
          type="info"
          showIcon
          title={dropsRepeats ? REPEAT_IS_SAFE : CAN_BE_ASKED}
          description={describeWhenSafe(cluster)}
        />
      )}
      <div className="row">
        {actions.map((action) => action && <ActionButton key={action.label} type="default" {...action} />)}
      </div>
      {dialog}
    </>
  );
}
