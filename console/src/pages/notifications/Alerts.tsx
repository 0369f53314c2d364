import { Checkbox, InputNumber } from 'antd';
import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ConnectorName, ConnectorSelect } from '../../components/connectors.tsx';
import { TwoLines } from '../../components/display.tsx';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { OnOff } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import type { AlertRule } from '../../types.ts';
import { LOCALES, toOptions } from '../../words.ts';

const TRIGGERS: Record<AlertRule['triggers'][number], string> = {
  paused: t('A target keeps failing', '目标持续失败'),
  dead: t('Jobs need a person', '作业需要人工处理'),
  backlog: t('The backlog grows old', '积压过久'),
};

export function Alerts(): ReactNode {
  const when = t('When', '触发条件');
  const through = t('Send through', '发送渠道');
  return (
    <SettingsTable<AlertRule>
      path={PATHS.alerts}
      platformScope="all"
      needs="workflow:alert:edit"
      add={t('Add an alert', '添加告警')}
      empty={t(
        'No alerts yet. An alert sends one message when trouble starts, and one when it ends.',
        '还没有告警。告警只在故障开始和恢复时各发一条消息。',
      )}
      initial={{ enabled: true, locale: 'zh-CN', triggers: Object.keys(TRIGGERS), backlogAgeSec: 600 }}
      columns={[
        [t('Name', '名称'), (rule) => <b>{rule.name}</b>],
        [when, (rule) => rule.triggers.map((trigger) => TRIGGERS[trigger]).join(' · ')],
        [
          through,
          (rule) => (
            <TwoLines below={rule.to}>
              <ConnectorName id={rule.connectorId} />
            </TwoLines>
          ),
        ],
        [t('Status', '状态'), (rule) => <OnOff on={rule.enabled} />],
      ]}
    >
      <Field name="name" label={t('Name', '名称')} required />
      <Field name="triggers" label={when} required>
        <Checkbox.Group options={toOptions(TRIGGERS)} />
      </Field>
      <Field name="backlogAgeSec" label={t('A backlog is old after this many seconds', '积压多少秒算过久')} required>
        <InputNumber min={1} />
      </Field>
      <div className="columns">
        <Field name="connectorId" label={through} required>
          <ConnectorSelect kinds={['email', 'bot', 'http']} />
        </Field>
        <Field name="to" label={t('Address, for email', '收件地址（邮件）')} />
        <Field name="locale" label={t('Language', '语言')}>
          <Choice words={LOCALES} />
        </Field>
      </div>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
    </SettingsTable>
  );
}
