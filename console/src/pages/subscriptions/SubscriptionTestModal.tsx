import { type ReactNode, useState } from 'react';
import { call, PATHS } from '../../api.ts';
import { t } from '../../language.ts';
import { Field } from '../../parts/fields.tsx';
import { FormModal } from '../../parts/forms.tsx';
import { Choice } from '../../parts/inputs.tsx';
import { TestOutcome } from '../../parts/TestOutcome.tsx';
import type { Subscription, TestResult } from '../../types.ts';
import { EVENT_TYPES } from '../../words.ts';

export function SubscriptionTestModal({
  subscription: { id, name, events },
  onClose,
}: {
  subscription: Subscription;
  onClose(): void;
}): ReactNode {
  const [result, setResult] = useState<TestResult>();
  return (
    <FormModal<object>
      stayOpen
      title={t(`Test “${name}”`, `测试“${name}”`)}
      submitLabel={t('Send the test', '发送测试')}
      initial={{ eventType: events[0] }}
      submit={(values) => call<TestResult>('POST', `${PATHS.subscriptions}/${id}/test`, values).then(setResult)}
      onClose={onClose}
    >
      <Field
        name="eventType"
        label={t('Sample event', '示例事件')}
        extra={t('It is really sent, marked "test": true.', '会真实发送，请求体中带有 "test": true 标记。')}
      >
        <Choice words={Object.fromEntries(events.map((type) => [type, EVENT_TYPES[type]]))} />
      </Field>
      <TestOutcome result={result} />
    </FormModal>
  );
}
