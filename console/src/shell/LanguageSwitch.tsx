import { Button } from 'antd';
import type { ReactNode } from 'react';
import { locale, switchLanguage } from '../language.ts';

export function LanguageSwitch(): ReactNode {
  const other = locale === 'en' ? { lang: 'zh-CN', name: '中文' } : { lang: 'en', name: 'English' };
  return (
    <Button type="text" lang={other.lang} onClick={switchLanguage}>
      {other.name}
    </Button>
  );
}
