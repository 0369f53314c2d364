import { Form, Input, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ConnectorSelect, useConnector, useConnectorType } from '../../components/connectors.tsx';
import { DefinitionField } from '../../components/definitions.tsx';
import { EventPicker } from '../../components/events.tsx';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Section } from '../../components/forms.tsx';
import { Choice, KeyValueInput, SecretInput } from '../../components/inputs.tsx';
import { BODY_EXAMPLES, BodyFormatField, OutcomeFields, TemplateHelp } from '../../components/requests.tsx';
import { RowDrawer } from '../../components/saving.tsx';
import { useFormWarning } from '../../components/useApiForm.tsx';
import { locale, t } from '../../language.ts';
import type { Subscription } from '../../types.ts';
import { HEADERS } from '../../words.ts';
import { Preview } from './Preview.tsx';

const NEW_SUBSCRIPTION = { mode: 'push', signMode: 'hmacSha256', enabled: true, maxAttempts: 12, maxConcurrency: 32 };

const MODES = { push: t('We send them', '推送给接收方'), pull: t('The receiver pulls them', '由接收方拉取') };

const RELEASE_HINT = t(
  'Needs attention now offers to release the deliveries that are parked.',
  '已挂起的投递现在可以在“待处理”中批量释放。',
);

export function SubscriptionForm({
  subscription,
  onClose,
}: {
  subscription?: Subscription;
  onClose(): void;
}): ReactNode {
  return (
    <RowDrawer
      title={subscription ? t('Edit subscription', '编辑订阅') : t('New subscription', '新建订阅')}
      path={PATHS.subscriptions}
      row={subscription}
      blank={NEW_SUBSCRIPTION}
      needsToEdit="workflow:event-subscription:edit"
      platformScope="all"
      onClose={onClose}
    >
      <Fields subscription={subscription} />
    </RowDrawer>
  );
}

function Fields({ subscription }: { subscription?: Subscription }): ReactNode {
  const isPush = (Form.useWatch('mode') ?? subscription?.mode) !== 'pull';
  const connector = useConnector(Form.useWatch('connectorId'));
  const [dedupes, confirmUrl] = [Form.useWatch('receiverDeduplicates'), Form.useWatch('confirmUrl')];
  const isNewlySafe = (dedupes && !subscription?.receiverDeduplicates) || (confirmUrl && !subscription?.confirmUrl);
  useFormWarning(isNewlySafe && Boolean(subscription?.health.dead) && RELEASE_HINT);
  const urlLabel = useConnectorType(connector?.type)?.urlLabel?.[locale];
  return (
    <>
      <div className="columns">
        <Field name="name" label={t('Name', '名称')} required />
        <DefinitionField name="definitionId" label={t('Definition', '流程定义')} />
        <Field name="mode" label={t('Delivery', '投递方式')}>
          <Choice words={MODES} disabled={subscription !== undefined} />
        </Field>
        {isPush && (
          <Field name="connectorId" label={t('Connector', '连接器')}>
            <ConnectorSelect kinds={['http', 'broker']} placeholder={t('None: connect directly', '不使用，直连')} />
          </Field>
        )}
      </div>
      {isPush && (
        <Field name="url" required label={urlLabel ?? 'URL'} extra={!urlLabel && explainUrl(connector !== undefined)} />
      )}
      <Field name="description" label={t('Description', '描述')} />
      <Field name="events" label={t('Events', '事件类型')} required>
        <EventPicker />
      </Field>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
      <Section
        title={t('Filter and body', '过滤与请求体')}
        isOpen={Boolean(subscription?.filter || subscription?.bodyTemplate)}
      >
        <FilterAndBodyFields isPush={isPush} />
      </Section>
      {isPush && (
        <>
          <Section title={t('Order and confirmation', '顺序与结果确认')}>
            <OrderAndOutcomeFields isBroker={connector?.kind === 'broker'} />
          </Section>
          <Section title={t('Advanced', '高级设置')}>
            <AdvancedFields subscription={subscription} />
          </Section>
        </>
      )}
    </>
  );
}

function explainUrl(hasConnector: boolean): string {
  const path = hasConnector
    ? t("A path under the connector's base URL will do. ", '可以只填连接器基础地址之后的路径。')
    : '';
  const query = t(
    'Query values are stored encrypted. Leave **** as it is to keep one.',
    '查询参数的值会加密保存；保留 **** 即沿用原值。',
  );
  return path + query;
}

function FilterAndBodyFields({ isPush }: { isPush: boolean }): ReactNode {
  const format = Form.useWatch<Subscription['bodyFormat']>('bodyFormat') ?? 'json';
  return (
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
      {isPush && <BodyFormatField name="bodyFormat" />}
      <Field
        name="bodyTemplate"
        label={t('Body template', '请求体模板')}
        extra={t(
          "In the receiver's own shape. Without it, the whole event is sent.",
          '按接收方要求的格式填写；不填则发送完整事件。',
        )}
      >
        <Input.TextArea className="mono" rows={8} placeholder={BODY_EXAMPLES[format]} />
      </Field>
      <TemplateHelp />
      <Preview />
    </>
  );
}

function OrderAndOutcomeFields({ isBroker }: { isBroker: boolean }): ReactNode {
  return (
    <>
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
      <OutcomeFields isBroker={isBroker} />
    </>
  );
}

function AdvancedFields({ subscription }: { subscription?: Subscription }): ReactNode {
  return (
    <>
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
        <KeyValueInput add={HEADERS.add} />
      </Field>
      <SwitchField
        name="standardWebhooks"
        label={t('Also send Standard Webhooks headers', '同时发送 Standard Webhooks 请求头')}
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
}
