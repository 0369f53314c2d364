import { Select, Switch } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import { usePerform } from '../../components/actions.tsx';
import { ChannelTable } from '../../components/ChannelTable.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { t } from '../../language.ts';
import type { Preferences } from '../../types.ts';

const LANGUAGES = [
  { value: '', label: t('Not chosen', '未选择') },
  { value: 'zh-CN', label: '中文' },
  { value: 'en', label: 'English' },
];

export function PreferenceSwitches(): ReactNode {
  const query = useApi<Preferences>(PATHS.myPreferences, {}, { live: false });
  const perform = usePerform();
  const change = (label: string, fields: object): Promise<void> =>
    perform({ label, run: () => call('PUT', PATHS.myPreferences, fields) });
  const [digest, language] = [t('One mail a day for my to-dos', '待办邮件每天汇总一封'), t('My language', '我的语言')];
  return (
    <Loaded query={query}>
      {(preferences) => (
        <div className="stack">
          <ChannelTable
            heading={t('Also tell me by', '同时通过以下方式通知我')}
            switchFor={(kind, channel, label) => (
              <Switch
                aria-label={label}
                checked={preferences[kind]?.[channel]}
                onChange={(on) => change(label, { [kind]: { [channel]: on } })}
              />
            )}
          />
          <div className="row">
            <Switch id="digest" checked={preferences.digest} onChange={(on) => change(digest, { digest: on })} />
            <label htmlFor="digest">{digest}</label>
          </div>
          <div className="row">
            <label htmlFor="language">{language}</label>
            <Select
              id="language"
              style={{ width: 140 }}
              options={LANGUAGES}
              value={preferences.locale ?? ''}
              onChange={(locale) => change(language, { locale: locale || null })}
            />
          </div>
        </div>
      )}
    </Loaded>
  );
}
