import { MoonOutlined, SunOutlined } from '@ant-design/icons';
import { App, Button, ConfigProvider, type ThemeConfig, theme } from 'antd';
import enUS from 'antd/es/locale/en_US';
import zhCN from 'antd/es/locale/zh_CN';
import { createContext, type ReactNode, useContext, useLayoutEffect, useState } from 'react';
import { locale, t } from '../language.ts';
import 'dayjs/locale/zh-cn';

const THEME_KEY = 'zenith-bus.theme';

const LIGHT = {
  page: '#f5f6f8',
  panel: '#fff',
  line: '#e4e6ea',
  text: '#1f2329',
  faint: '#5c636e',
  accent: '#1558d6',
  good: '#17713a',
  warn: '#8a5300',
  bad: '#b92222',
};

const DARK: typeof LIGHT = {
  page: '#0f1114',
  panel: '#191c21',
  line: '#2c3038',
  text: '#e3e5e8',
  faint: '#a2a9b4',
  accent: '#7fb0ff',
  good: '#66cf8d',
  warn: '#e8b455',
  bad: '#ff8f87',
};

/** Ant Design's default text colours have too little contrast in several places, so they are replaced with ours. */
function buildTheme(dark: boolean): ThemeConfig {
  const { page, panel, faint, accent, bad } = dark ? DARK : LIGHT;
  const colours = {
    colorPrimary: accent,
    colorLink: accent,
    // Ant Design moves a hovered link towards the page's colour, which makes it fade.
    ...(dark ? { colorLinkHover: '#b3d0ff', colorErrorHover: '#ffb8b2' } : { colorLinkHover: '#0b3a94' }),
    colorError: bad,
    colorTextDescription: faint,
    colorTextPlaceholder: faint,
    colorTextTertiary: faint,
  };
  const surfaces = dark && { colorBgContainer: panel, colorBgElevated: panel };
  return {
    algorithm: (seed) => ({ ...(dark ? theme.darkAlgorithm : theme.defaultAlgorithm)(seed), ...colours, ...surfaces }),
    token: { ...colours, motion: !matchMedia('(prefers-reduced-motion: reduce)').matches },
    components: {
      Menu: { activeBarBorderWidth: 0, itemHeight: 36, itemSelectedBg: `${accent}1a`, groupTitleFontSize: 12 },
      Button: dark ? { primaryColor: page, dangerColor: page } : {},
      Form: { itemMarginBottom: 16, verticalLabelPadding: '0 0 4px' },
    },
  };
}

const ThemeContext = createContext({ dark: false, toggle() {} });

export function Theme({ children }: { children: ReactNode }): ReactNode {
  const [dark, setDark] = useState(() => {
    const stored = localStorage.getItem(THEME_KEY);
    return stored ? stored === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  });
  useLayoutEffect(() => {
    const { style } = document.documentElement;
    style.colorScheme = dark ? 'dark' : 'light';
    for (const [name, colour] of Object.entries(dark ? DARK : LIGHT)) style.setProperty(`--${name}`, colour);
  }, [dark]);

  function toggle(): void {
    localStorage.setItem(THEME_KEY, dark ? 'light' : 'dark');
    setDark(!dark);
  }

  return (
    <ThemeContext value={{ dark, toggle }}>
      {/* Not virtual, so that a screen reader finds every option of a choice. */}
      <ConfigProvider
        locale={locale === 'en' ? enUS : zhCN}
        theme={buildTheme(dark)}
        virtual={false}
        button={{ autoInsertSpace: false }}
      >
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
