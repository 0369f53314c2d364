import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { type Range, RangePicker } from '../../components/RangePicker.tsx';
import { t } from '../../language.ts';
import { chosenTenant } from '../../url-state.ts';
import { ATTEMPT_STATUSES, EVENT_TYPES } from '../../words.ts';
import { BulkSendModal } from './BulkSendModal.tsx';
import type { DeliveryScope } from './props.ts';

const STATUSES = {
  failed: t('Those that failed for good', '已失败（死信）的投递'),
  skipped: t('Those that were skipped', '被跳过的投递'),
  cancelled: t('Those that were cancelled', '已取消的投递'),
  success: t('Those that succeeded (a second copy)', '已成功的投递（再发一份）'),
  pending: t('Those that are waiting (only counted)', '排队中的投递（仅统计）'),
  retrying: t('Those that will retry (only counted)', '等待重试的投递（仅统计）'),
  all: t('Failed, succeeded and waiting', '失败、成功和排队中的全部投递'),
};

interface Values {
  instanceId?: string;
  attemptStatus?: string;
  range?: Range;
}

/** The form starts with the filters of the list that it was opened from. */
export function ReplayModal({ subscriptionId, listFilters, onClose }: DeliveryScope & { onClose(): void }): ReactNode {
  const { jobStatus, status: attemptStatus, eventType, instanceId, startAt, endAt } = listFilters;
  const status = [jobStatus === 'running' ? 'pending' : jobStatus, attemptStatus].find((each) => each !== undefined);
  const buildRequest = ({ attemptStatus, range, instanceId, ...values }: Values): object => ({
    ...values,
    subscriptionId,
    tenantId: chosenTenant(),
    instanceId: instanceId?.trim() || undefined,
    attempt: { status: attemptStatus, ...range },
  });
  return (
    <BulkSendModal
      title={t('Replay by filter', '按筛选重放')}
      path={`${PATHS.deliveries}/replay`}
      buildRequest={buildRequest}
      initial={{
        status: Object.hasOwn(STATUSES, String(status)) ? status : 'failed',
        attemptStatus,
        eventType,
        instanceId,
        range: { startAt, endAt },
      }}
      onClose={onClose}
    >
      <Field name="status" label={t('Which deliveries', '重放范围')}>
        <Choice words={STATUSES} />
      </Field>
      <Field name="eventType" label={t('Event', '事件类型')}>
        <Choice allowClear words={EVENT_TYPES} placeholder={t('All events', '全部事件')} />
      </Field>
      <div className="columns">
        <Field name="instanceId" label={t('Instance id', '实例 ID')} />
        <Field name="attemptStatus" label={t('With an attempt that', '某次尝试的结果')}>
          <Choice allowClear words={ATTEMPT_STATUSES} placeholder={t('Any', '不限')} />
        </Field>
      </div>
      <Field name="range" label={t('Attempted between', '尝试时间')}>
        <RangePicker />
      </Field>
      <SwitchField
        name="includeUnconfirmed"
        label={t('Include those that may have arrived', '包含可能已送达的投递')}
        extra={t('The receiver could then act twice. Check with it first.', '可能造成接收方重复执行，请先与对方核实。')}
      />
    </BulkSendModal>
  );
}
