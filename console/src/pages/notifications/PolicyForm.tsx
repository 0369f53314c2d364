import { Checkbox, Input, Skeleton, Switch } from 'antd';
import { type ReactNode, useState } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { ChannelTable } from '../../components/ChannelTable.tsx';
import { ConnectorSelect } from '../../components/connectors.tsx';
import { Field } from '../../components/fields.tsx';
import { PageForm } from '../../components/forms.tsx';
import { Choice, type ControlProps } from '../../components/inputs.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { saveChanges } from '../../components/saving.tsx';
import { TenantField } from '../../components/tenants.tsx';
import type { FormEdit } from '../../components/useApiForm.tsx';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Policy } from '../../types.ts';
import { CHANNELS, LOCALES, NOTIFICATION_KINDS, toOptions } from '../../words.ts';
import { SmsTemplateSelect } from './SmsTemplateSelect.tsx';

const SMS_TEMPLATE = t('SMS template', '短信模板');
const DEFAULT_QUIET_HOURS: Policy['quietHours'] = {
  start: '22:00',
  end: '08:00',
  channels: ['email', 'sms', 'chat'],
  timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
};

export function PolicyForm(): ReactNode {
  const query = useApi<Policy>(PATHS.notificationPolicy, {}, { live: false });
  // Wait for a fresh read, since the policy that was cached on an earlier visit may be out of date.
  if (!query.isFetchedAfterMount) return <Skeleton active title={false} />;
  return (
    <div style={{ maxWidth: 680 }}>
      <Loaded query={query}>{(policy) => <Editor initialPolicy={policy} />}</Loaded>
    </div>
  );
}

/** Remounts the form after each save, so that the saved policy becomes its initial values. */
function Editor({ initialPolicy }: { initialPolicy: Policy }): ReactNode {
  const [{ policy, saves }, setSaved] = useState({ policy: initialPolicy, saves: 0 });
  return <Fields key={saves} policy={policy} onSaved={(saved) => setSaved({ policy: saved, saves: saves + 1 })} />;
}

function Fields({ policy, onSaved }: { policy: Policy; onSaved(policy: Policy): void }): ReactNode {
  async function submit(values: object, edit: FormEdit): Promise<unknown> {
    const reply = await saveChanges(PATHS.notificationPolicy, policy, values, edit);
    if (edit.changed.length > 0) onSaved(reply as Policy);
    return reply;
  }
  return (
    <PageForm<object> disabled={!useCan()('workflow:notification:edit')} initial={policy} submit={submit}>
      <TenantField isFixed />
      <div className="columns">
        <Field name="emailConnectorId" label={t('Send email through', '邮件连接器')}>
          <ConnectorSelect kinds={['email']} />
        </Field>
        <Field name="smsConnectorId" label={t('Send SMS through', '短信连接器')}>
          <ConnectorSelect kinds={['sms']} />
        </Field>
        <Field name="chatConnectorId" label={t('Send direct messages through', '聊天应用连接器')}>
          <ConnectorSelect kinds={['chatApp']} />
        </Field>
        <Field name="locale" label={t('Default language', '默认语言')}>
          <Choice words={LOCALES} />
        </Field>
        <Field name="digestAt" label={t('Send daily digests at', '每日摘要发送时间')} required>
          <Input type="time" />
        </Field>
        <Field name="timeZone" label={t('Time zone of digests', '摘要所用时区')} normalize={(zone) => zone || null}>
          <Input placeholder={t("The server's", '服务器时区')} />
        </Field>
        <Field
          name="phoneRegion"
          label={t('Region of phone numbers', '手机号默认地区')}
          extra={t('For those without a country code, such as CN.', '用于不带国家代码的号码，如 CN。')}
          required
        />
      </div>
      <Kinds />
      <Field
        name="quietHours"
        label={t('Quiet hours', '免打扰时段')}
        extra={t('Messages are held, and sent when these end.', '期间的消息会暂存，结束后再发送。')}
      >
        <QuietHours />
      </Field>
    </PageForm>
  );
}

function Kinds(): ReactNode {
  return (
    <>
      <ChannelTable
        heading={t('Kind', '通知类型')}
        switchFor={(kind, channel, label) => (
          <Field noStyle name={['kinds', kind, channel]} valuePropName="checked">
            <Switch size="small" aria-label={label} />
          </Field>
        )}
        lastColumn={[
          SMS_TEMPLATE,
          (kind) =>
            kind === 'todo' || kind === 'result' ? (
              <span className="faint">{t('As the definition says', '由流程设置决定')}</span>
            ) : (
              <Field name={['kinds', kind, 'smsTemplateId']} style={{ margin: 0 }}>
                <SmsTemplateSelect aria-label={`${NOTIFICATION_KINDS[kind]} ${SMS_TEMPLATE}`} />
              </Field>
            ),
        ]}
      />
      <p className="faint">
        {t(
          'In-app is always on. For the first two kinds, the definition must open a channel too. Reminders go as to-dos do.',
          '站内通知始终发送；待办和审批结果还需要流程本身开启对应渠道。超时提醒沿用待办的渠道。',
        )}
      </p>
    </>
  );
}

function QuietHours({ id, value, onChange }: ControlProps<Policy['quietHours']>): ReactNode {
  const input = (name: 'start' | 'end' | 'timeZone', label: string, type?: string): ReactNode =>
    value && (
      <div>
        <div className="faint">{label}</div>
        <Input
          aria-label={label}
          type={type}
          value={value[name] ?? ''}
          onChange={({ target }) => onChange?.({ ...value, [name]: target.value || null })}
        />
      </div>
    );
  return (
    <div className="stack" style={{ gap: 8 }}>
      <div>
        <Switch
          id={id}
          size="small"
          checked={Boolean(value)}
          onChange={(on) => onChange?.(on ? DEFAULT_QUIET_HOURS : null)}
        />
      </div>
      <div className="columns">
        {input('start', t('From', '开始时间'), 'time')}
        {input('end', t('Until', '结束时间'), 'time')}
        {input('timeZone', t('Time zone', '时区'))}
      </div>
      {value && (
        <Checkbox.Group
          options={toOptions(CHANNELS)}
          value={value.channels}
          onChange={(channels) => onChange?.({ ...value, channels })}
        />
      )}
    </div>
  );
}
