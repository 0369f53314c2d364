import { Form } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import { Body } from '../../components/code.tsx';
import { Field } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { TestModal } from '../../components/TestModal.tsx';
import { t } from '../../language.ts';
import type { TestResult } from '../../types.ts';
import { EVENT_TYPES } from '../../words.ts';
import type { SubscriptionDialogProps } from './props.ts';

export function SubscriptionTestModal({
  subscription: { id, name, events },
  onClose,
}: SubscriptionDialogProps): ReactNode {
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
        extra={t('It is really sent, with the header X-Zenith-Test: 1.', '会真实发送，请求头带有 X-Zenith-Test: 1。')}
      >
        <Choice words={Object.fromEntries(events.map((type) => [type, EVENT_TYPES[type]]))} />
      </Field>
      <TestBody id={id} />
    </TestModal>
  );
}

function TestBody({ id }: { id: number }): ReactNode {
  const eventType = Form.useWatch<string>('eventType');
  const query = useApi<{ body: unknown }>(
    Boolean(eventType) && `${PATHS.subscriptions}/${id}/test-body`,
    { eventType },
    { live: false },
  );
  return (
    <section aria-label={t('The body', '请求体')} style={{ marginBottom: 16 }}>
      <Loaded query={query}>{({ body }) => <Body value={body} />}</Loaded>
    </section>
  );
}
