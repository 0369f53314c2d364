import type { ReactNode } from 'react';
import { call, PATHS } from '../../api.ts';
import { Field } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { TestModal } from '../../components/TestModal.tsx';
import { t } from '../../language.ts';
import type { Subscription, TestResult } from '../../types.ts';
import { EVENT_TYPES } from '../../words.ts';

export function SubscriptionTestModal({
  subscription: { id, name, events },
  onClose,
}: {
  subscription: Subscription;
  onClose(): void;
}): ReactNode {
  return (
    <TestModal<object>
      title={t(`Test “${name}”`, `测试“${name}”`)}
      submitLabel={t('Send the test', '发送测试')}
      initial={{ eventType: events[0] }}
      run={(values) => call<TestResult>('POST', `${PATHS.subscriptions}/${id}/test`, values)}
      onClose={onClose}
    >
      <Field
        name="eventType"
        label={t('Sample event', '示例事件')}
        extra={t('It is really sent, marked "test": true.', '会真实发送，请求体中带有 "test": true 标记。')}
      >
        <Choice words={Object.fromEntries(events.map((type) => [type, EVENT_TYPES[type]]))} />
      </Field>
    </TestModal>
  );
}
