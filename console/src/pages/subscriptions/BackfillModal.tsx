import dayjs from 'dayjs';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Field, SwitchField } from '../../components/fields.tsx';
import { type Range, RangePicker } from '../../components/RangePicker.tsx';
import { t } from '../../language.ts';
import type { Subscription } from '../../types.ts';
import { BulkSendModal } from './BulkSendModal.tsx';

interface Props {
  subscription: Pick<Subscription, 'id' | 'name'>;
  /** A report's days. They go as they are, since the bus reads them in its own time zone. */
  period?: Required<Range>;
  onClose(): void;
}

export function BackfillModal({ subscription: { id, name }, period, onClose }: Props): ReactNode {
  const range = period ?? {
    startAt: dayjs().subtract(1, 'day').toISOString(),
    endAt: dayjs().endOf('minute').toISOString(),
  };
  return (
    <BulkSendModal
      title={t(`Send missed events to “${name}”`, `向“${name}”补发历史事件`)}
      path={`${PATHS.subscriptions}/${id}/backfill`}
      initial={{ range }}
      buildRequest={({ range: chosen, ...values }: { range?: Range }) => ({ ...chosen, ...values })}
      onClose={onClose}
    >
      <Field
        name="range"
        label={t('Events that occurred between', '事件发生时间')}
        extra={t(
          'Only those that it never had, because it was disabled or did not exist yet. One that may have arrived is left out.',
          '只补发因订阅停用或尚未创建而从未送达的事件，不含可能已送达的。',
        )}
      >
        {period ? <span>{`${period.startAt} – ${period.endAt}`}</span> : <RangePicker />}
      </Field>
      <SwitchField
        name="includeImported"
        label={t('Also send imported events', '包含导入的事件')}
        extra={t('They may have been paid long ago.', '它们可能早已付过款。')}
      />
    </BulkSendModal>
  );
}
