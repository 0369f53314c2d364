import { App, Form } from 'antd';
import type { ReactNode } from 'react';
import { PERMISSIONS } from '../../../../src/api/permissions.ts';
import { groupBy } from '../../../../src/base/collections.ts';
import { chosenTenant } from '../../address.ts';
import { PATHS, save } from '../../api.ts';
import { t } from '../../language.ts';
import { Code } from '../../parts/code.tsx';
import { Field, SwitchField } from '../../parts/fields.tsx';
import { FormDrawer } from '../../parts/forms.tsx';
import { CheckboxGroups } from '../../parts/inputs.tsx';
import { useCan, useMe } from '../../session.ts';
import { ALL_PERMISSIONS, resourceOf, verbOf } from './words.ts';

export function KeyForm({ onClose }: { onClose(): void }): ReactNode {
  const { modal } = App.useApp();
  const me = useMe();
  async function create({ everything, ...fields }: { everything?: boolean; tenantId?: string }): Promise<void> {
    const { key } = await save<{ key: string }>(PATHS.keys, undefined, {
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
      {me.permissions.includes('*') && <SwitchField name="everything" label={ALL_PERMISSIONS} />}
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
