import { App } from 'antd';
import type { ReactNode } from 'react';
import { call, PATHS, useAllRows } from '../../api.ts';
import { ACTIONS_TITLE, type Action, CreateButton, RowActions } from '../../components/actions.tsx';
import { Code } from '../../components/code.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { RowName, Time } from '../../components/display.tsx';
import { Field } from '../../components/fields.tsx';
import { FormDrawer } from '../../components/forms.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { createRow } from '../../components/saving.tsx';
import { Status } from '../../components/statuses.tsx';
import { PlatformScopeContext, TenantField } from '../../components/tenants.tsx';
import type { FormEdit } from '../../components/useApiForm.tsx';
import { t } from '../../language.ts';
import { useMe } from '../../session.ts';
import type { ApiKey } from '../../types.ts';
import { chosenTenant, useFilters } from '../../url-state.ts';
import { PermissionsField, summarisePermissions } from './PermissionsField.tsx';
import { VERBS } from './words.ts';

export function Keys(): ReactNode {
  const filters = useFilters();
  const [dialog, open] = useDialog();
  const { keyId } = useMe();
  const admins = useAllRows<ApiKey>(PATHS.keys).filter((key) => !key.revokedAt && key.permissions.includes('*'));
  function describeRevocation({ id, tenantId }: ApiKey): string {
    const [only, another] = admins.filter((key) => key.tenantId === tenantId);
    const sentences = [
      t('Whatever uses it stops working at once.', '使用该密钥的程序会立即失去访问权限。'),
      id === keyId &&
        t('You are signed in with it, and will be signed out.', '你正在使用该密钥登录，吊销后会立即退出。'),
      only?.id === id &&
        !another &&
        t(
          'It is the last key that has every permission. Make another first.',
          '这是最后一个拥有全部权限的密钥，建议先新建一个。',
        ),
    ];
    return sentences.filter(Boolean).join(' ');
  }
  const revoke = (key: ApiKey): Action | false =>
    !key.revokedAt && {
      label: VERBS.revoke,
      needs: 'workflow:key:delete',
      danger: true,
      confirm: {
        title: t(`Revoke “${key.name}”?`, `吊销“${key.name}”？`),
        content: describeRevocation(key),
      },
      run: () => call('DELETE', `${PATHS.keys}/${key.id}`),
    };
  return (
    <>
      <ListTable<ApiKey>
        path={PATHS.keys}
        filters={filters}
        empty={t('No keys yet. Give each program a key of its own.', '还没有密钥。建议为每个程序单独创建一个。')}
        toolbar={
          <CreateButton
            label={t('New key', '新建密钥')}
            needs="workflow:key:create"
            run={() => open((close) => <KeyForm onClose={close} />)}
          />
        }
        columns={[
          [t('Name', '名称'), (key) => <RowName name={key.name} below={key.hint} />],
          [t('May', '权限'), (key) => summarisePermissions(key.permissions)],
          [t('Created', '创建时间'), (key) => <Time at={key.createdAt} />],
          [
            t('Status', '状态'),
            ({ revokedAt }) => (
              <Status tone={revokedAt ? 'quiet' : 'good'}>
                {revokedAt ? t('Revoked', '已吊销') : t('Active', '有效')}
              </Status>
            ),
          ],
          [ACTIONS_TITLE, (key) => <RowActions actions={[revoke(key)]} />],
        ]}
      />
      {dialog}
    </>
  );
}

function KeyForm({ onClose }: { onClose(): void }): ReactNode {
  const { modal } = App.useApp();
  async function create(values: { tenantId?: string }, edit: FormEdit): Promise<void> {
    const { key } = await createRow<{ key: string }>(PATHS.keys, values, edit);
    modal.success({
      width: 520,
      title: t('Copy the key now. It is not shown again.', '请立即复制密钥，之后不会再显示。'),
      content: <Code>{key}</Code>,
    });
  }
  return (
    <FormDrawer
      title={t('New key', '新建密钥')}
      initial={{ tenantId: chosenTenant() }}
      submit={create}
      onClose={onClose}
    >
      <Field name="name" label={t('Name', '名称')} required />
      <PlatformScopeContext value="all">
        <TenantField />
      </PlatformScopeContext>
      <PermissionsField required />
    </FormDrawer>
  );
}
