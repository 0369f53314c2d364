import { MoonOutlined, SunOutlined } from '@ant-design/icons';
import { App, Button, ConfigProvider, type ThemeConfig, theme } from 'antd';
import enUS from 'antd/es/locale/en_US';
import zhCN from 'antd/es/locale/zh_CN';
import { createContext, type ReactNode, useContext, useLayoutEffect, useState } from 'react';
import { locale, t } from '../language.ts';
import 'dayjs/locale/zh-cn';

const STORED = 'zenith-bus.theme';

/** Ant Design's defaults are too pale for text in several places, so its greys and accents follow styles.css. */
function themeOf(dark: boolean): ThemeConfig {
  const [faint, accent, bad] = dark ? ['#a2a9b4', '#7fb0ff', '#ff8f87'] : ['#5c636e', '#1558d6', '#b92222'];
  const colours = {
    colorPrimary: accent,
    colorLink: accent,
    colorError: bad,
    colorTextDescription: faint,
    colorTextPlaceholder: faint,
    colorTextTertiary: faint,
  };
  const surfaces = dark && {
    colorBgContainer: '#191c21',
    colorBgElevated: '#191c21',
  };
  return {
    algorithm: (seed) => ({ ...(dark ? theme.darkAlgorithm : theme.defaultAlgorithm)(seed), ...colours, ...surfaces }),
    token: { ...colours, motion: !matchMedia('(prefers-reduced-motion: reduce)').matches },
    components: {
      Menu: { activeBarBorderWidth: 0, itemHeight: 36, itemSelectedBg: `${accent}1a`, groupTitleFontSize: 12 },
      Button: dark ? { primaryColor: '#0f1114', dangerColor: '#0f1114' } : {},
      Form: { itemMarginBottom: 16, verticalLabelPadding: '0 0 4px' },
    },
  };
}

const ThemeContext = createContext({ dark: false, toggle() {} });

export function Theme({ children }: { children: ReactNode }): ReactNode {
  const [dark, setDark] = useState(() => {
    const stored = localStorage.getItem(STORED);
    return stored ? stored === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  });
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  }, [dark]);

  function toggle(): void {
    localStorage.setItem(STORED, dark ? 'light' : 'dark');
    setDark(!dark);
  }

  return (
    <ThemeContext value={{ dark, toggle }}>
      <ConfigProvider locale={locale === 'en' ? enUS : zhCN} theme={themeOf(dark)} button={{ autoInsertSpace: false }}>
        <App>{children}</App>
      </ConfigProvider>
    </ThemeContext>
  );
}

export function ThemeSwitch(): ReactNode {
  const { dark, toggle } = useContext(ThemeContext);
  const label = dark ? t('Light theme', '浅色主题') : t('Dark theme', '深色主题');
  return (
    <Button
      type="text"
      aria-label={label}
      title={label}
      icon={dark ? <SunOutlined /> : <MoonOutlined />}
      onClick={toggle}
    />
  );
}
