import { Breadcrumb, Button, Empty, Menu, type MenuProps } from 'antd';
import { type ReactNode, useEffect } from 'react';
import { Navigate, useLocation } from 'react-router';
import { useFilters } from '../address.ts';
import { t } from '../language.ts';
import { JobDrawer } from '../pages/jobs/JobDrawer.tsx';
import { TextFilter } from '../parts/filters.tsx';
import { PageLink } from '../parts/PageLink.tsx';
import { signOut, useCan, useMe } from '../session.ts';
import { LanguageSwitch } from './LanguageSwitch.tsx';
import { ENGINE, OPERATIONS, PAGES, type PageEntry } from './pages.tsx';
import { RecoveryBanner } from './RecoveryBanner.tsx';
import { ThemeSwitch } from './Theme.tsx';

export function Shell(): ReactNode {
  const me = useMe();
  const can = useCan();
  const { pathname } = useLocation();
  const filters = useFilters();
  const pages = PAGES.filter(({ needs }) =>
    needs.some((need) => (need === 'user' ? me.userId !== undefined : can(need))),
  );
  const page = pages.find(({ path }) => path === pathname);
  useEffect(() => {
    document.title = page ? `${page.title} · zenith-bus` : 'zenith-bus';
  }, [page]);
  if (!page && pages[0]) return <Navigate to={pages[0].path} replace />;

  const hasMenu = pages.some(({ path }) => path !== '/inbox');
  return (
    <div className={hasMenu ? 'shell' : 'narrow'}>
      {hasMenu && (
        <nav aria-label={t('Pages', '页面')}>
          <div className="brand">zenith-bus</div>
          <Menu
            mode="inline"
            inlineIndent={12}
            selectedKeys={[pathname]}
            defaultOpenKeys={[ENGINE]}
            items={menuOf(pages)}
          />
        </nav>
      )}
      <div>
        <header className="topbar">
          <Breadcrumb
            items={(page?.section.length ? [...page.section, page.title] : ['zenith-bus']).map((title) => ({ title }))}
          />
          {me.platform && (
            <TextFilter filters={filters} name="tenant" label={t('All tenants', '全部租户')} width={130} />
          )}
          <LanguageSwitch />
          <ThemeSwitch />
          <Button type="text" title={me.name} onClick={signOut}>
            {t('Sign out', '退出')}
          </Button>
        </header>
        <main className="content" key={filters.get('tenant')}>
          <RecoveryBanner />
          {page ? (
            <page.Content />
          ) : (
            <Empty description={t('This key may not view anything in the console.', '此密钥没有查看控制台的权限。')} />
          )}
          <JobDrawer />
        </main>
      </div>
    </div>
  );
}

function menuOf(pages: PageEntry[]): MenuProps['items'] {
  const item = ({ path, title, Icon }: PageEntry): NonNullable<MenuProps['items']>[number] => ({
    key: path,
    icon: <Icon aria-hidden />,
    label: <PageLink to={path}>{title}</PageLink>,
  });
  const operations = pages.filter(({ section }) => section.length > 0).map(item);
  const engine = {
    key: ENGINE,
    label: ENGINE,
    children: [{ type: 'group' as const, label: OPERATIONS, children: operations }],
  };
  return [...pages.filter(({ section }) => section.length === 0).map(item), ...(operations.length > 0 ? [engine] : [])];
}
