import type { ReactNode } from 'react';
import { PATHS, useAllRows } from '../../api.ts';
import { type ControlProps, RowSelect } from '../../components/inputs.tsx';
import { useFormTenant } from '../../components/tenants.tsx';
import { t } from '../../language.ts';
import { useCan, useMe } from '../../session.ts';
import type { SmsTemplate } from '../../types.ts';

export function SmsTemplateSelect({
  value,
  ...control
}: ControlProps<string | number | null> & { 'aria-label'?: string }): ReactNode {
  const [tenantId, { platform }] = [useFormTenant(), useMe()];
  const templates = useAllRows<SmsTemplate>(useCan()('workflow:notification:view') && PATHS.smsTemplates, { tenantId });
  const options = templates
    .filter((template) => !platform || tenantId !== undefined || template.tenantId === null)
    .map(({ id, name }) => ({ value: String(id), label: String(name ?? id) }));
  return <RowSelect {...control} options={options} placeholder={t('None', '无')} value={value?.toString()} />;
}
