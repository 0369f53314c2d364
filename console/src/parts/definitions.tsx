// Naming and choosing a definition, for whatever refers to one by its id.
import { AutoComplete } from 'antd';
import type { ReactNode } from 'react';
import { PATHS, useChoices } from '../api.ts';
import { t } from '../language.ts';
import type { Definition } from '../types.ts';
import type { ControlProps } from './inputs.tsx';

export const ALL_DEFINITIONS = t('All definitions', '全部流程');

function useDefinitions(): Definition[] {
  return useChoices(PATHS.definitions, 'workflow:definition:view');
}

export function DefinitionName({
  id,
  tenantId,
}: {
  id: string | number | null;
  tenantId: Definition['tenantId'];
}): ReactNode {
  const known = useDefinitions().find((definition) => definition.id === id && definition.tenantId === tenantId);
  return id === null ? ALL_DEFINITIONS : (known?.name ?? id);
}

/** Offers the definitions that the bus has seen, and takes any other id too. */
export function DefinitionInput({
  value,
  ...control
}: ControlProps<string | number | null> & { placeholder?: string }): ReactNode {
  const names = new Map(useDefinitions().map(({ id, name }) => [String(id), name]));
  const options = [...names].map(([id, name]) => ({ value: id, label: name ? `${name} (${id})` : id }));
  return (
    <AutoComplete
      {...control}
      value={String(value ?? '')}
      options={options}
      showSearch={{ filterOption: (typed, option) => Boolean(option?.label.includes(typed)) }}
    />
  );
}
