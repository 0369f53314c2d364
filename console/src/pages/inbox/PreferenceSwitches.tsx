import { Switch } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import { usePerform } from '../../parts/actions.tsx';
import { ChannelTable } from '../../parts/ChannelTable.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import type { Preferences } from '../../types.ts';

export function PreferenceSwitches(): ReactNode {
  const query = useApi<Preferences>(PATHS.myPreferences, {}, { live: false });
  const perform = usePerform();
  return (
    <Loaded query={query}>
      {(preferences) => (
        <ChannelTable
          heading={t('Also tell me by', '同时通过以下方式通知我')}
          switchFor={(kind, channel, label) => (
            <Switch
              aria-label={label}
              checked={preferences[kind]?.[channel]}
              onChange={(on) =>
                perform({ label, run: () => call('PUT', PATHS.myPreferences, { [kind]: { [channel]: on } }) })
              }
            />
          )}
        />
      )}
    </Loaded>
  );
}
