import { Checkbox } from 'antd';
import type { ReactNode } from 'react';
import { PERMISSIONS } from '../../../../src/api/permissions.ts';
import { groupBy } from '../../../../src/base/collections.ts';
import { Field } from '../../components/fields.tsx';
import { CheckboxGroups, type ControlProps } from '../../components/inputs.tsx';
import { t } from '../../language.ts';
import { useCan, useMe } from '../../session.ts';
import { ALL_PERMISSIONS, getResourceLabel, getVerbLabel } from './words.ts';

export function summarisePermissions(permissions: string[]): string {
  if (permissions.includes('*')) return ALL_PERMISSIONS;
  return [...groupBy(permissions, getResourceLabel)]
    .map(([resource, granted]) => `${resource} (${granted.map(getVerbLabel).join(', ')})`)
    .join(' · ');
}

export function PermissionsField(props: { required?: boolean; extra?: string }): ReactNode {
  return (
    <Field name="permissions" label={t('Permissions', '权限')} {...props}>
      <PermissionPicker />
    </Field>
  );
}

/** Offers only the permissions that the caller has, since nobody can grant more. */
function PermissionPicker(control: ControlProps<string[]>): ReactNode {
  const [grantable, hasAll] = [PERMISSIONS.filter(useCan()), control.value?.includes('*')];
  return (
    <div className="stack">
      {useMe().permissions.includes('*') && (
        <Checkbox checked={hasAll} onChange={({ target }) => control.onChange?.(target.checked ? ['*'] : [])}>
          {ALL_PERMISSIONS}
        </Checkbox>
      )}
      {!hasAll && (
        <CheckboxGroups
          {...control}
          groups={[...groupBy(grantable, getResourceLabel)].map(([resource, granted]) => [
            resource,
            granted.map((value) => ({ value, label: getVerbLabel(value) })),
          ])}
        />
      )}
    </div>
  );
}
