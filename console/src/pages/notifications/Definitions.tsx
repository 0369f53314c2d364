import { Alert } from 'antd';
import type { ReactNode } from 'react';
import type { DefinitionSettings } from '../../../../src/events/schema.ts';
import { PATHS } from '../../api.ts';
import { RowName } from '../../components/display.tsx';
import { Field, SwitchField } from '../../components/fields.tsx';
import { KeyValueInput, TagsInput } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { t } from '../../language.ts';
import type { Definition } from '../../types.ts';
import { CHANNELS } from '../../words.ts';
import { RemindInput } from './RemindInput.tsx';
import { SmsTemplateSelect } from './SmsTemplateSelect.tsx';

function summariseSettings({ settings }: Definition): string {
  if (!settings) return t('Not set: it has only been seen in events', '未设置（仅在事件中出现过）');
  const { notifyChannels, print, remind }: DefinitionSettings = settings;
  const parts = [
    t('In-app', '站内'),
    notifyChannels?.email && CHANNELS.email,
    notifyChannels?.sms && CHANNELS.sms,
    notifyChannels?.chat && CHANNELS.chat,
    remind && t('Reminders', '超时提醒'),
    print?.autoArchive && t('Approval sheet', '审批单归档'),
  ];
  return parts.filter(Boolean).join(' · ');
}

export function Definitions(): ReactNode {
  return (
    <SettingsTable<Definition>
      searchable
      permanent
      path={PATHS.definitions}
      needs="workflow:definition:edit"
      hostId={['id', t('Definition id', '流程定义 ID')]}
      add={t('Add a definition', '添加流程')}
      empty={t('Definitions appear here as their events arrive.', '收到事件后，对应的流程会出现在这里。')}
      columns={[
        [
          t('Definition', '流程定义'),
          (row) => <RowName name={row.name ?? row.id} below={row.name && `ID ${row.id}`} />,
        ],
        [t('Settings', '设置'), summariseSettings],
      ]}
    >
      <Alert
        type="info"
        style={{ marginBottom: 16 }}
        title={t(
          'These apply to new instances whose definition snapshot, if they have one, has no settings.',
          '仅对流程快照中没有设置（或不带快照）的新实例生效。',
        )}
      />
      <Field name="name" label={t('Name', '名称')} />
      <SwitchField name={['settings', 'notifyChannels', 'email']} label={t('Notify by email', '邮件通知')} />
      <SwitchField name={['settings', 'notifyChannels', 'sms']} label={t('Notify by SMS', '短信通知')} />
      <SwitchField name={['settings', 'notifyChannels', 'chat']} label={t('Notify in the chat app', '聊天应用通知')} />
      <Field name={['settings', 'notifyChannels', 'smsTemplateId']} label={t('SMS template', '短信模板')}>
        <SmsTemplateSelect />
      </Field>
      <SwitchField
        name={['settings', 'notifyInitiator']}
        label={t('Tell the initiator the result', '通知发起人审批结果')}
        getValueProps={(on) => ({ checked: on !== false })}
      />
      <SwitchField
        name={['settings', 'print', 'autoArchive']}
        label={t('Archive an approval sheet', '自动归档审批单')}
      />
      <Field name={['settings', 'remind']} label={t('Remind whoever holds a task', '超时提醒')}>
        <RemindInput />
      </Field>
      <Field name={['settings', 'cardFields']} label={t('Form fields to show on cards', '卡片上显示的表单字段')}>
        <TagsInput tokenSeparators={[',', '，']} placeholder={t('Separate names with commas', '用逗号分隔字段名')} />
      </Field>
      <Field
        name={['settings', 'fieldLabels']}
        label={t('Field labels', '字段名称')}
        extra={t(
          'Cards and sheets show fields under these names, in this order.',
          '卡片和审批单按此处的名称和顺序显示字段。',
        )}
      >
        <KeyValueInput add={t('Add a label', '添加名称')} hint={t('Shown as', '显示为')} />
      </Field>
    </SettingsTable>
  );
}
