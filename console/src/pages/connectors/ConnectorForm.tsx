import { Form, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { useConnectorTypes } from '../../components/connectors.tsx';
import { Field, StatusField, SwitchField } from '../../components/fields.tsx';
import { Section } from '../../components/forms.tsx';
import { RowDrawer } from '../../components/saving.tsx';
import { blankOfType, TypeChoice, TypeFields } from '../../components/TypeFields.tsx';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { Connector } from '../../types.ts';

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
      blank={{ ...blankOfType(types), status: 'enabled', circuitBreakerEnabled: true }}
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
      <TypeFields types={types} row={connector} />
      <StatusField extra={t('While it is disabled, its work waits.', '停用期间，相关作业会等待。')} />
      {platform && <SwitchField name="shared" label={t('Share with tenants', '共享给租户')} />}
      <Section title={t('Limits', '超时、限流与熔断')}>
        <LimitFields isNew={!connector} />
      </Section>
    </RowDrawer>
  );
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
