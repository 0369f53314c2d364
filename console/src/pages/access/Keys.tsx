import { PlusOutlined } from '@ant-design/icons';
import { App, Form } from 'antd';
import type { ReactNode } from 'react';
import { PERMISSIONS } from '../../../../src/api/permissions.ts';
import { groupBy } from '../../../../src/base/collections.ts';
import { call, save } from '../../api.ts';
import { t } from '../../language.ts';
import { ACTIONS, type Action, ActionButton, RowActions } from '../../parts/actions.tsx';
import { Code, Status, Time, TwoLines } from '../../parts/display.tsx';
import { useFilters } from '../../parts/filters.tsx';
import { Field, FormDrawer, SwitchField, useDialog } from '../../parts/forms.tsx';
import { CheckboxGroups } from '../../parts/inputs.tsx';
import { ListTable } from '../../parts/ListTable.tsx';
import { chosenTenant, useCan, useMe } from '../../session.ts';
import type { ApiKey } from '../../types.ts';
import { wordFor } from '../../words.ts';
import { RESOURCES, VERBS } from './words.ts';

const PATH = 'api/access/keys';
const EVERYTHING = t('Every permission', '全部权限');

const resourceOf = (permission: string): string => wordFor(RESOURCES, permission.split(':')[1] ?? '');
const verbOf = (permission: string): string => wordFor(VERBS, permission.split(':')[2] ?? '');

function summaryOf({ permissions }: ApiKey): string {
  if (permissions.includes('*')) return EVERYTHING;
  return [...groupBy(permissions, resourceOf)]
    .map(([resource, own]) => `${resource} (${own.map(verbOf).join(', ')})`)
    .join(' · ');
}

export function Keys(): ReactNode {
  const [filters, [dialog, open]] = [useFilters(), useDialog()];
  const revoke = ({ id, name, revokedAt }: ApiKey): Action | false =>
    !revokedAt && {
      label: VERBS.revoke,
      needs: 'workflow:key:delete',
      danger: true,
      confirm: {
        title: t(`Revoke “${name}”?`, `吊销“${name}”？`),
        content: t('Whatever uses it stops working at once.', '使用该密钥的程序会立即失去访问权限。'),
      },
      run: () => call('DELETE', `${PATH}/${id}`),
    };
  return (
    <>
      <ListTable<ApiKey>
        path={PATH}
        filters={filters}
        empty={t('No keys yet. Give each program a key of its own.', '还没有密钥。建议为每个程序单独创建一个。')}
        toolbar={
          <ActionButton
            type="default"
            icon={<PlusOutlined aria-hidden />}
            label={t('New key', '新建密钥')}
            needs="workflow:key:create"
            run={() => open((close) => <KeyForm onClose={close} />)}
          />
        }
        columns={[
          [
            t('Name', '名称'),
            (key) => (
              <TwoLines below={key.hint}>
                <b>{key.name}</b>
              </TwoLines>
            ),
          ],
          [t('May', '权限'), summaryOf],
          [t('Created', '创建时间'), (key) => <Time at={key.createdAt} />],
          [
            t('Status', '状态'),
            ({ revokedAt }) => (
              <Status tone={revokedAt ? 'quiet' : 'good'}>
                {revokedAt ? t('Revoked', '已吊销') : t('Active', '有效')}
              </Status>
            ),
          ],
          [ACTIONS, (key) => <RowActions actions={[revoke(key)]} />],
        ]}
      />
      {dialog}
    </>
  );
}

function KeyForm({ onClose }: { onClose(): void }): ReactNode {
  const [{ modal }, me] = [App.useApp(), useMe()];
  async function create({ everything, ...fields }: { everything?: boolean; tenantId?: string }): Promise<void> {
    const { key } = await save<{ key: string }>(PATH, undefined, {
      ...fields,
      tenantId: fields.tenantId || null,
      ...(everything && { permissions: ['*'] }),
    });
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
      {me.platform && (
        <Field
          name="tenantId"
          label={t('Tenant', '租户')}
          extra={t('Without one, the key sees every tenant.', '留空则可访问所有租户。')}
        />
      )}
      {me.permissions.includes('*') && <SwitchField name="everything" label={EVERYTHING} />}
      <Permissions />
    </FormDrawer>
  );
}

function Permissions(): ReactNode {
  const grantable = PERMISSIONS.filter(useCan());
  if (Form.useWatch('everything')) return null;
  return (
    <Field name="permissions" label={t('Permissions', '权限')} required>
      <CheckboxGroups
        groups={[...groupBy(grantable, resourceOf)].map(([resource, own]) => [
          resource,
          own.map((value) => ({ value, label: verbOf(value) })),
        ])}
      />
    </Field>
  );
}
