import { MenuOutlined } from '@ant-design/icons';
import { Breadcrumb, Button, Empty, Menu, type MenuProps, Result, Select } from 'antd';
import { Component, type ReactNode, useEffect, useState } from 'react';
import { Navigate, useLocation } from 'react-router';
import { call, PATHS } from '../api.ts';
import { usePerform } from '../components/actions.tsx';
import { PageLink } from '../components/PageLink.tsx';
import { TenantPicker } from '../components/tenants.tsx';
import { formatZone } from '../format.ts';
import { t } from '../language.ts';
import { JobDrawer } from '../pages/jobs/JobDrawer.tsx';
import { forgetToken, useCan, useMe } from '../session.ts';
import { useFilters } from '../url-state.ts';
import { LanguageSwitch } from './LanguageSwitch.tsx';
import { ENGINE, OPERATIONS, PAGES, type PageEntry } from './pages.tsx';
import { RecoveryBanner } from './RecoveryBanner.tsx';
import { ThemeSwitch } from './Theme.tsx';

const SIGN_OUT = t('Sign out', '退出');

export function Shell(): ReactNode {
  const me = useMe();
  const [can, perform] = [useCan(), usePerform()];
  const { pathname, search } = useLocation();
  const [showsMenu, setShowsMenu] = useState(false);
  const filters = useFilters();
  const pages = PAGES.filter(({ needs }) =>
    needs.some((need) => (need === 'user' ? me.userId !== undefined : can(need))),
  );
  const page = pages.find(({ path }) => path === pathname);
  useEffect(() => {
    document.title = page ? `${page.title} · zenith-bus` : 'zenith-bus';
  }, [page]);
  if (!page && pages[0]) return <Navigate to={{ pathname: pages[0].path, search }} replace />;

  async function signOut(): Promise<void> {
    if (me.session) await call('DELETE', PATHS.session);
    forgetToken();
    location.reload();
  }
  const hasMenu = pages.some(({ path }) => path !== '/inbox');
  return (
    <div className={hasMenu ? 'shell' : 'narrow'}>
      {hasMenu && (
        <nav aria-label={t('Pages', '页面')}>
          <div className="brand row spread">
            zenith-bus
            <Button
              className="menu-button"
              type="text"
              icon={<MenuOutlined aria-hidden />}
              aria-expanded={showsMenu}
              onClick={() => setShowsMenu(!showsMenu)}
            >
              {t('Menu', '菜单')}
            </Button>
          </div>
          <Menu
            className={showsMenu ? undefined : 'folded'}
            onClick={() => setShowsMenu(false)}
            mode="inline"
            inlineIndent={12}
            selectedKeys={[pathname]}
            defaultOpenKeys={[ENGINE]}
            items={buildMenu(pages)}
          />
        </nav>
      )}
      <div>
        <header className="topbar">
          <Breadcrumb
            items={(page?.section.length ? [...page.section, page.title] : ['zenith-bus']).map((title) => ({ title }))}
          />
          {me.platform && <TenantPicker />}
          <SessionTenantSwitch />
          <span className="faint">{t(`Times in ${formatZone()}`, `时区 ${formatZone()}`)}</span>
          <LanguageSwitch />
          <ThemeSwitch />
          <Button type="text" title={me.name} onClick={() => perform({ label: SIGN_OUT, run: signOut })}>
            {SIGN_OUT}
          </Button>
        </header>
        <main className="content" key={filters.get('tenant')}>
          <RecoveryBanner />
          <PageBoundary url={pathname + search}>
            {page ? (
              <page.Content />
            ) : (
              <Empty
                description={t('This key may not view anything in the console.', '此密钥没有查看控制台的权限。')}
              />
            )}
            <JobDrawer />
          </PageBoundary>
        </main>
      </div>
    </div>
  );
}

function buildMenu(pages: PageEntry[]): MenuProps['items'] {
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

/** Catches a page's rendering error, so that the menu stays usable. A change of `url` renders the page again. */
class PageBoundary extends Component<{ url: string; children: ReactNode }, { hasFailed?: boolean }> {
  override state: { hasFailed?: boolean } = {};

  static getDerivedStateFromError(): { hasFailed: true } {
    return { hasFailed: true };
  }

  override componentDidUpdate({ url }: { url: string }): void {
    if (this.state.hasFailed && url !== this.props.url) this.setState({ hasFailed: false });
  }

  override render(): ReactNode {
    if (!this.state.hasFailed) return this.props.children;
    return (
      <Result
        className="panel"
        status="error"
        title={t('This page cannot be shown. Check its address.', '无法显示此页面，请检查链接。')}
      />
    );
  }
}

const SIGNED_IN_TO = t('Signed in to', '当前登录的租户');

/** Switches the session's tenant, for a person who has roles in several. */
function SessionTenantSwitch(): ReactNode {
  const [{ session, tenantId }, perform] = [useMe(), usePerform()];
  if (!session || session.tenantIds.length < 2) return null;
  const switchTenant = (to: string): Promise<void> =>
    call('PUT', PATHS.session, { tenantId: to || null }).then(() => location.reload());
  return (
    <Select
      aria-label={SIGNED_IN_TO}
      style={{ minWidth: 110 }}
      value={String(tenantId ?? '')}
      options={session.tenantIds.map((id) => ({ value: String(id ?? ''), label: id ?? t('Platform', '平台') }))}
      onChange={(to) => perform({ label: SIGNED_IN_TO, run: () => switchTenant(to) })}
    />
  );
}
