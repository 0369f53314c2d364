import { Button } from 'antd';
import { type ReactNode, useContext, useEffect } from 'react';
import { call, PATHS, useApi } from '../api.ts';
import { usePerform } from '../components/actions.tsx';
import { applyUserLanguage, otherLocale, switchLanguage } from '../language.ts';
import { SessionContext } from '../session.ts';
import type { Preferences } from '../types.ts';

/**
 * For a user, this sets their language on every device and in their messages. For an API key, it sets only this
 * browser's.
 */
export function LanguageSwitch(): ReactNode {
  const isUser = useContext(SessionContext)?.userId !== undefined;
  const userLocale = useApi<Preferences>(isUser && PATHS.myPreferences, {}, { live: false }).data?.locale;
  useEffect(() => {
    if (userLocale !== undefined) applyUserLanguage(userLocale);
  }, [userLocale]);
  const perform = usePerform();
  const label = otherLocale === 'en' ? 'English' : '中文';
  const run = isUser ? () => call('PUT', PATHS.myPreferences, { locale: otherLocale }) : switchLanguage;
  return (
    <Button type="text" lang={otherLocale} onClick={() => perform({ label, run })}>
      {label}
    </Button>
  );
}
