import type { ReactNode } from 'react';
import { Heading } from '../../components/display.tsx';
import { PageTabs } from '../../components/PageTabs.tsx';
import { t } from '../../language.ts';
import { useCan, useMe } from '../../session.ts';
import { AuditLog } from './AuditLog.tsx';
import { Keys } from './Keys.tsx';
import { Roles } from './Roles.tsx';

export function Access(): ReactNode {
  const [can, { platform, permissions }] = [useCan(), useMe()];
  return (
    <>
      <Heading
        title={t('Access', '访问控制')}
        about={t('Who may do what, and who did.', '谁可以做什么，以及谁做过什么。')}
      />
      <PageTabs
        tabs={[
          can('workflow:key:view') && { key: 'keys', label: t('API keys', 'API 密钥'), children: <Keys /> },
          platform && permissions.includes('*') && { key: 'roles', label: t('Roles', '角色'), children: <Roles /> },
          can('workflow:audit:view') && { key: 'audit', label: t('Audit log', '审计日志'), children: <AuditLog /> },
        ]}
      />
    </>
  );
}
