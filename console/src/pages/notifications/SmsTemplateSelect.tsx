import type { ReactNode } from 'react';
import { PATHS, useChoices } from '../../api.ts';
import { t } from '../../language.ts';
import { type ControlProps, OptionalSelect } from '../../parts/inputs.tsx';
import type { SmsTemplate } from '../../types.ts';

export function SmsTemplateSelect({
  value,
  ...control
}: ControlProps<string | number | null> & { 'aria-label'?: string }): ReactNode {
  const templates = useChoices<SmsTemplate>(PATHS.smsTemplates, 'workflow:notification:view');
  const options = templates.map(({ id, name }) => ({ value: String(id), label: name ?? id }));
  return <OptionalSelect {...control} options={options} placeholder={t('None', '无')} value={value?.toString()} />;
}
