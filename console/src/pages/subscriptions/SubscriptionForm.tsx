import { Collapse, Input, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, save } from '../../api.ts';
import { t } from '../../language.ts';
import { ConnectorSelect, HTTP_CONNECTORS } from '../../parts/connectors.tsx';
import { ALL_DEFINITIONS, DefinitionInput } from '../../parts/definitions.tsx';
import { EventPicker } from '../../parts/events.tsx';
import { Field, SwitchField } from '../../parts/fields.tsx';
import { FormDrawer } from '../../parts/forms.tsx';
import { Choice, Pairs, SecretInput } from '../../parts/inputs.tsx';
import type { Subscription } from '../../types.ts';
import { HEADERS } from '../../words.ts';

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

  const rules = (
    <>
      <Field
        name="filter"
        label={t('Only events that satisfy', '过滤条件')}
        extra={t(
          'A CEL expression over event and instance. A missing field does not match.',
          'CEL 表达式，可使用 event 和 instance；字段缺失视为不匹配。',
        )}
      >
        <Input className="mono" placeholder="instance.formData.amount > 10000" />
      </Field>
      <SwitchField
        name="ordering"
        label={t("Keep each instance's events in order", '同一实例的事件按顺序投递')}
        extra={t(
          "One that fails holds up that instance's later events, and no others.",
          '某个事件失败时，只阻塞该实例后续的事件。',
        )}
        getValueProps={(ordering) => ({ checked: ordering === 'instance' })}
        normalize={(on) => (on ? 'instance' : 'none')}
      />
      <Field
        name="successWhen"
        label={t('It succeeded only when', '成功条件')}
        extra={t(
          'For a receiver that reports failure inside an HTTP 200.',
          '适用于在 HTTP 200 的响应体里返回失败的接收方。',
        )}
      >
        <Input className="mono" placeholder="response.body.code == 0" />
      </Field>
      <Field
        name="confirmUrl"
        label={t('URL to ask about an unconfirmed delivery', '结果确认地址')}
        extra={t(
          'If it answers whether it applied the event, no person has to ask.',
          '结果待确认时自动向该地址查询是否已处理，无需人工核实。',
        )}
      />
      <SwitchField
        name="standardWebhooks"
        label={t('Also send Standard Webhooks headers', '同时发送 Standard Webhooks 请求头')}
      />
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
      <Field
        name="url"
        label="URL"
        required
        extra={t(
          'Query values are stored encrypted. Leave **** as it is to keep one.',
          '查询参数的值会加密保存；保留 **** 即沿用原值。',
        )}
      />
      <Field name="description" label={t('Description', '描述')} />
      <Field name="events" label={t('Events', '事件类型')} required>
        <EventPicker />
      </Field>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
      <Collapse
        size="small"
        items={[
          { key: 'advanced', label: t('Advanced', '高级设置'), forceRender: true, children: advanced },
          {
            key: 'rules',
            label: t('Filter, order and confirmation', '过滤、顺序与结果确认'),
            forceRender: true,
            children: rules,
          },
        ]}
      />
    </FormDrawer>
  );
}
