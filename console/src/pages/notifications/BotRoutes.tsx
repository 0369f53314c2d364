import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ConnectorName, ConnectorSelect } from '../../components/connectors.tsx';
import { DefinitionField } from '../../components/definitions.tsx';
import { EventPicker, LISTENS_TO_COLUMN } from '../../components/events.tsx';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Choice } from '../../components/inputs.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { OnOff } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import type { BotRoute } from '../../types.ts';
import { LOCALES } from '../../words.ts';

export function BotRoutes(): ReactNode {
  return (
    <SettingsTable<BotRoute>
      path={PATHS.botRoutes}
      platformScope="all"
      needs="workflow:notification:edit"
      add={t('Add a route', '添加路由')}
      empty={t(
        'No routes yet. A route posts chosen events to a group chat.',
        '还没有路由。路由可以把指定事件发到群聊。',
      )}
      initial={{ enabled: true, locale: 'zh-CN' }}
      columns={[
        [t('Name', '名称'), (row) => <b>{row.name}</b>],
        LISTENS_TO_COLUMN,
        [t('Bot', '机器人'), (row) => <ConnectorName id={row.connectorId} />],
        [t('Status', '状态'), (row) => <OnOff on={row.enabled} />],
      ]}
    >
      <Field name="name" label={t('Name', '名称')} required />
      <div className="columns">
        <Field name="connectorId" label={t('Bot', '机器人')} required>
          <ConnectorSelect kinds={['bot']} />
        </Field>
        <DefinitionField name="definitionId" label={t('Definition', '流程定义')} />
        <Field name="locale" label={t('Language', '语言')}>
          <Choice words={LOCALES} />
        </Field>
      </div>
      <Field name="events" label={t('Events', '事件类型')} required>
        <EventPicker />
      </Field>
      <SwitchField name="enabled" label={t('Enabled', '启用')} />
    </SettingsTable>
  );
}
