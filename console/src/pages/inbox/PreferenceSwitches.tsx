import { Switch } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { usePerform } from '../../parts/actions.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import type { Preferences } from '../../types.ts';
import { NOTIFICATION_KINDS, OPTIONAL_KINDS, optionsOf } from '../../words.ts';

export function PreferenceSwitches(): ReactNode {
  const query = useApi<Preferences>(PATHS.myPreferences, {}, { live: false });
  const perform = usePerform();
  const channels = optionsOf({ email: t('Email', '邮件'), sms: t('SMS', '短信') });
  return (
    <Loaded query={query}>
      {(preferences) => (
        <table className="matrix">
          <thead className="faint">
            <tr>
              <th>{t('Also tell me by', '同时通过以下方式通知我')}</th>
              {channels.map(({ label }) => (
                <th key={label}>{label}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {OPTIONAL_KINDS.map((kind) => (
              <tr key={kind}>
                <th>{NOTIFICATION_KINDS[kind]}</th>
                {channels.map(({ value: channel, label }) => (
                  <td key={channel}>
                    <Switch
                      aria-label={`${NOTIFICATION_KINDS[kind]} ${label}`}
                      checked={preferences[kind]?.[channel]}
                      onChange={(on) =>
                        perform({ label, run: () => call('PUT', PATHS.myPreferences, { [kind]: { [channel]: on } }) })
                      }
                    />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Loaded>
  );
}
