import { Select } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { t } from '../../language.ts';
import type { ControlProps } from '../../parts/inputs.tsx';
import { useCan } from '../../session.ts';
import type { Page, SmsTemplate } from '../../types.ts';

export function SmsTemplateSelect({
  value,
  onChange,
  ...control
}: ControlProps<string | number | null> & { 'aria-label'?: string }): ReactNode {
  const templates =
    useApi<Page<SmsTemplate>>(
      useCan()('workflow:notification:view') && PATHS.smsTemplates,
      { pageSize: 200 },
      { live: false },
    ).data?.list ?? [];
  const options = templates.map(({ id, name }) => ({ value: String(id), label: name ?? id }));
  return (
    <Select
      {...control}
      allowClear
      virtual={false}
      options={options}
      placeholder={t('None', '无')}
      value={value?.toString()}
      onChange={(id) => onChange?.(id ?? null)}
    />
  );
}
