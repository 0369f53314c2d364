import { Collapse, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, save } from '../../api.ts';
import { t } from '../../language.ts';
import { Field, FormDrawer, SecretInput, SwitchField } from '../../parts/forms.tsx';
import {
  ALL_DEFINITIONS,
  Choice,
  ConnectorSelect,
  DefinitionInput,
  EventPicker,
  HEADERS,
  HTTP_CONNECTORS,
  Pairs,
} from '../../parts/inputs.tsx';
import type { Subscription } from '../../types.ts';

const NEW = { signMode: 'hmacSha256', enabled: true, maxAttempts: 12, maxConcurrency: 32 };

export function SubscriptionForm({
  subscription,
  onClose,
}: {
  subscription?: Subscription;
  onClose(): void;
}): ReactNode {
  const advanced = (
    <>
      <Field
        name="connectorId"
        label={t('Connector', '连接器')}
        extra={t(
          'Adds its base URL, credentials and limits. The URL can then be just a path.',
          '使用其基础地址、鉴权、限流和熔断；此时 URL 可以只填路径。',
        )}
      >
        <ConnectorSelect types={HTTP_CONNECTORS} placeholder={t('None: connect directly', '不使用，直连')} />
      </Field>
      <div className="columns">
        <Field name="signMode" label={t('Signature', '签名方式')}>
          <Choice words={{ hmacSha256: 'HMAC-SHA256', none: t('None', '不签名') }} />
        </Field>
        <Field name="secret" label={t('Secret', '密钥')}>
          <SecretInput
            placeholder={
              subscription?.secretMasked
                ? t('Blank keeps the present one', '留空保留现有密钥')
                : t('Blank makes a random one', '留空自动生成')
            }
          />
        </Field>
      </div>
      <Field name="headers" label={HEADERS.label} extra={HEADERS.extra}>
        <Pairs add={HEADERS.add} />
      </Field>
      <SwitchField
        name="receiverDeduplicates"
        label={t('The receiver ignores repeats', '接收方会去重')}
        extra={t(
          'Turn this on only if it acts once per X-Idempotency-Key: a request whose outcome is unknown is then retried without asking you.',
          '仅当接收方按 X-Idempotency-Key 去重时开启：结果不明的请求将自动重试，不再等待人工确认。',
        )}
      />
      <div className="columns">
        <Field name="maxAttempts" label={t('Attempts before giving up', '最多尝试次数')} required>
          <InputNumber min={1} max={50} />
        </Field>
        <Field name="maxConcurrency" label={t('Requests at a time', '最大并发数')} required>
          <InputNumber min={1} max={256} />
        </Field>
      </div>
    </>
  );

  return (
    <FormDrawer<object>
      title={subscription ? t('Edit subscription', '编辑订阅') : t('New subscription', '新建订阅')}
      initial={subscription ?? NEW}
      submit={(values) => save(PATHS.subscriptions, subscription?.id, values)}
      onClose={onClose}
    >
      <div className="columns">
        <Field name="name" label={t('Name', '名称')} required />
        <Field name="definitionId" label={t('Definition', '流程定义')}>
          <DefinitionInput placeholder={ALL_DEFINITIONS} />
        </Field>
      </div>
      <Field name="url" label="URL" required />
      <Field name="description" label={t('Description', '描述')} />
      <Field name="events" label={t('Events', '事件类型')} required>
        <EventPicker />
      </Field>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
      <Collapse
        size="small"
        items={[{ key: 'advanced', label: t('Advanced', '高级设置'), forceRender: true, children: advanced }]}
      />
    </FormDrawer>
  );
}
