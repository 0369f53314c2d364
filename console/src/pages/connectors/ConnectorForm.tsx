import { Form, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { labelTypes, useConnectorType, useConnectorTypes } from '../../components/connectors.tsx';
import { Field, StatusField, SwitchField } from '../../components/fields.tsx';
import { Section } from '../../components/forms.tsx';
import { Choice, type ControlProps } from '../../components/inputs.tsx';
import { RowDrawer } from '../../components/saving.tsx';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { Connector, ConnectorType } from '../../types.ts';
import { TypeFields } from './TypeFields.tsx';

function initialConfig(type: ConnectorType | undefined): object {
  return Object.fromEntries(
    type?.fields.flatMap(({ name, initial }) => (initial === undefined ? [] : [[name, initial]])) ?? [],
  );
}

/**
 * An empty field keeps its stored value. In a new connector it gets the default, which for a bot is its vendor's limit.
 */
function withoutEmpty(values: object): object {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
}

export function ConnectorForm({ connector, onClose }: { connector?: Connector; onClose(): void }): ReactNode {
  const [types, { platform }] = [useConnectorTypes(), useMe()];
  if (types.length === 0) return null;
  return (
    <RowDrawer
      title={connector ? t('Edit connector', '编辑连接器') : t('New connector', '新建连接器')}
      path={PATHS.connectors}
      row={connector}
      blank={{ type: types[0]?.name, config: initialConfig(types[0]), status: 'enabled', circuitBreakerEnabled: true }}
      platformScope="shared"
      hasOwnCodeField
      prepare={withoutEmpty}
      onClose={onClose}
    >
      <div className="columns">
        <Field name="type" label={t('Type', '类型')}>
          <TypeChoice types={types} disabled={connector !== undefined} />
        </Field>
        <Field name="name" label={t('Name', '名称')} required />
        <Field name="code" label={t('Code', '编码')} required />
      </div>
      <FieldsOfChosenType connector={connector} />
      {connector?.hasCredentials && (
        <SwitchField
          name="replaceCredentials"
          label={t(
            'Remove the stored credentials, and keep only those entered above',
            '清除已保存的凭据，只保留上面填写的',
          )}
        />
      )}
      <StatusField extra={t('While it is disabled, its work waits.', '停用期间，相关作业会等待。')} />
      {platform && <SwitchField name="shared" label={t('Share with tenants', '共享给租户')} />}
      <Section title={t('Limits', '超时、限流与熔断')}>
        <LimitFields isNew={!connector} />
      </Section>
    </RowDrawer>
  );
}

/** Another type starts with its own settings, since two types may mean different things by one name. */
function TypeChoice({
  types,
  onChange,
  ...select
}: ControlProps<string> & { types: ConnectorType[]; disabled: boolean }): ReactNode {
  const form = Form.useFormInstance();
  function choose(chosen: string): void {
    form.setFieldValue('config', initialConfig(types.find(({ name }) => name === chosen)));
    form.setFieldValue('credentials', {});
    onChange?.(chosen);
  }
  return <Choice words={labelTypes(types)} {...select} onChange={choose} />;
}

function FieldsOfChosenType({ connector }: { connector?: Connector }): ReactNode {
  const type = useConnectorType(Form.useWatch('type'));
  return type && <TypeFields key={type.name} type={type} connector={connector} />;
}

function LimitFields({ isNew }: { isNew: boolean }): ReactNode {
  const isRateLimited = Form.useWatch('rateLimitEnabled');
  const hasBreaker = Form.useWatch('circuitBreakerEnabled');
  const numberField = (name: string, label: string): ReactNode => (
    <Field name={name} label={label}>
      <InputNumber min={1} placeholder={isNew ? t('Default', '默认') : t('As before', '不修改')} />
    </Field>
  );
  return (
    <>
      {numberField('timeoutMs', t('Timeout, in milliseconds', '超时（毫秒）'))}
      <SwitchField
        name="rateLimitEnabled"
        label={t('Limit the rate', '限流')}
        extra={t(
          "A new bot or chat app starts with its vendor's limit.",
          '新建的机器人和聊天应用默认使用平台官方的限额。',
        )}
      />
      {isRateLimited && (
        <div className="columns">
          {numberField('rateLimitMax', t('At most this many calls', '最多调用次数'))}
          {numberField('rateLimitWindowSec', t('In this many seconds', '时间窗口（秒）'))}
        </div>
      )}
      <SwitchField name="circuitBreakerEnabled" label={t('Hold calls after failures', '连续失败后熔断')} />
      {hasBreaker && (
        <div className="columns">
          {numberField('failureThreshold', t('Failures in a row', '连续失败次数'))}
          {numberField('cooldownSec', t('Seconds before trying again', '冷却时间（秒）'))}
        </div>
      )}
    </>
  );
}
