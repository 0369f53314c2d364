import type { ReactNode } from 'react';
import { chosenTenant } from '../../address.ts';
import { PATHS } from '../../api.ts';
import { t } from '../../language.ts';
import { Field, SwitchField } from '../../parts/fields.tsx';
import { Choice } from '../../parts/inputs.tsx';
import { RangePicker } from '../../parts/RangePicker.tsx';
import { EVENT_TYPES } from '../../words.ts';
import { BulkSendModal } from './BulkSendModal.tsx';

const STATUSES = {
  failed: t('Those that failed for good', '已失败（死信）的投递'),
  skipped: t('Those that were skipped', '被跳过的投递'),
  cancelled: t('Those that were cancelled', '已取消的投递'),
  success: t('Those that succeeded (a second copy)', '已成功的投递（再发一份）'),
  pending: t('Those that are waiting (only a nudge)', '排队中的投递（仅唤醒）'),
  all: t('Failed, succeeded and waiting', '失败、成功和排队中的全部投递'),
};

export function ReplayModal({ subscriptionId, onClose }: { subscriptionId?: number; onClose(): void }): ReactNode {
  return (
    <BulkSendModal
      title={t('Replay by filter', '按筛选重放')}
      path={`${PATHS.deliveries}/replay`}
      fixed={{ subscriptionId, tenantId: chosenTenant() }}
      initial={{ status: 'failed' }}
      onClose={onClose}
    >
      <Field name="status" label={t('Which deliveries', '重放范围')}>
        <Choice words={STATUSES} />
      </Field>
      <Field name="eventType" label={t('Event', '事件类型')}>
        <Choice allowClear words={EVENT_TYPES} placeholder={t('All events', '全部事件')} />
      </Field>
      <Field name="range" label={t('First queued between', '作业创建时间')}>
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
