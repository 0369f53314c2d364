import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { Field } from '../../components/fields.tsx';
import { SettingsTable } from '../../components/SettingsTable.tsx';
import { t } from '../../language.ts';
import type { Role } from '../../types.ts';
import { PermissionsField, summarisePermissions } from './PermissionsField.tsx';

const GROUP = t('Group', '用户组');

export function Roles(): ReactNode {
  return (
    <SettingsTable<Role>
      path={PATHS.roles}
      platformScope="all"
      add={t('Add a role', '添加角色')}
      empty={t(
        'No roles yet. With single sign-on, a role says what the members of a group may do.',
        '还没有角色。启用单点登录后，角色决定某个用户组的成员可以做什么。',
      )}
      getName={(role) => role.group}
      onDelete={t('Whoever has no other role is signed out at once.', '没有其他角色的成员会立即退出登录。')}
      columns={[
        [GROUP, (role) => <b>{role.group}</b>],
        [t('May', '权限'), (role) => summarisePermissions(role.permissions) || t('Only the inbox', '仅“我的消息”')],
      ]}
    >
      <Field
        name="group"
        label={GROUP}
        extra={t("As the provider's groups claim has it.", '与身份提供方返回的用户组一致。')}
        required
      />
      <PermissionsField
        extra={t(
          'With none, its members have only their inbox. Without a tenant, that shows only approvals that have none.',
          '不勾选则成员只能使用“我的消息”；未指定租户时，其中只有不带租户的审批。',
        )}
      />
    </SettingsTable>
  );
}
