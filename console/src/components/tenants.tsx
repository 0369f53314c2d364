// For platform callers: selects a tenant, and shows or sets the tenant of a row.
import { AutoComplete, type AutoCompleteProps, Form } from 'antd';
import { createContext, type ReactNode, useContext, useEffect, useState } from 'react';
import { PATHS, useAllRows } from '../api.ts';
import { t } from '../language.ts';
import { useMe } from '../session.ts';
import { chosenTenant, useFilters } from '../url-state.ts';
import { Field } from './fields.tsx';
import { filterOptions } from './inputs.tsx';

const PLATFORM_SCOPES = {
  all: t("It is the platform's, and covers every tenant.", '属于平台，对所有租户生效。'),
  own: t("It is the platform's, and covers only events that have no tenant.", '属于平台，仅对不带租户的事件生效。'),
  shared: t("It is the platform's. Tenants can use it only if it is shared.", '属于平台，共享后租户才能使用。'),
};

/** What a row applies to when it has no tenant. */
export type PlatformScope = keyof typeof PLATFORM_SCOPES;
export const PlatformScopeContext = createContext<PlatformScope>('own');

export function describeOwner(tenantId: unknown, platformScope: PlatformScope = 'own'): string {
  const id = String(tenantId ?? '').trim();
  return id ? t(`It is the tenant ${id}'s alone.`, `仅属于租户 ${id}。`) : PLATFORM_SCOPES[platformScope];
}

/** Returns the tenant of the row in the enclosing form, or undefined for the platform. */
export function useFormTenant(): string | undefined {
  const form = Form.useFormInstance();
  Form.useWatch('tenantId');
  return String(form.getFieldValue('tenantId') ?? '').trim() || undefined;
}

function useTenants(): string[] {
  return useAllRows<{ tenantId: string | number }>(useMe().platform && PATHS.tenants).map(({ tenantId }) =>
    String(tenantId),
  );
}

function TenantInput(props: AutoCompleteProps<string>): ReactNode {
  const options = useTenants().map((id) => ({ value: id, label: id }));
  return <AutoComplete allowClear {...props} options={filterOptions(options, props.value ?? '')} />;
}

export function TenantField({ isFixed = false }: { isFixed?: boolean }): ReactNode {
  const [tenantId, platformScope, known] = [useFormTenant(), useContext(PlatformScopeContext), useTenants()];
  if (!useMe().platform) return null;
  const ownerText = describeOwner(tenantId, platformScope);
  if (isFixed) return <p className="faint">{ownerText}</p>;
  const isUnknown = tenantId !== undefined && !known.includes(tenantId);
  return (
    <Field
      name="tenantId"
      label={t('Tenant', '租户')}
      extra={ownerText + (isUnknown ? t(' No such tenant has been seen yet.', '尚未见过该租户。') : '')}
    >
      <TenantInput placeholder={t('None', '无')} />
    </Field>
  );
}

export function TenantPicker(): ReactNode {
  const filters = useFilters();
  const applied = chosenTenant() ?? '';
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped(applied), [applied]);
  function apply(tenant: string): void {
    setTyped(tenant.trim());
    if (tenant.trim() !== (chosenTenant() ?? '')) filters.set({ tenant: tenant.trim() });
  }
  const label = t('All tenants', '全部租户');
  return (
    <TenantInput
      aria-label={label}
      placeholder={label}
      style={{ width: 150 }}
      value={typed}
      onChange={(value) => setTyped(value ?? '')}
      onSelect={apply}
      onClear={() => apply('')}
      onBlur={() => apply(typed)}
      onInputKeyDown={({ key }) => key === 'Enter' && apply(typed)}
    />
  );
}
