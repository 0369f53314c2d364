// Shows a definition's name from its id, and lets a form choose a definition.

import { AutoComplete, type FormItemProps } from 'antd';
import { type ReactNode, useContext } from 'react';
import { PATHS, useAllRows } from '../api.ts';
import { t } from '../language.ts';
import { useCan, useMe } from '../session.ts';
import type { Definition } from '../types.ts';
import type { Filters } from '../url-state.ts';
import { Field } from './fields.tsx';
import { ChoiceFilter, TextFilter } from './filters.tsx';
import { type ControlProps, filterOptions } from './inputs.tsx';
import { Status } from './statuses.tsx';
import { PlatformScopeContext, useFormTenant } from './tenants.tsx';

const ALL_DEFINITIONS = t('All definitions', '全部流程');
const VIEW_PERMISSION = 'workflow:definition:view';

interface NameProps {
  id: string | number | null;
  tenantId: Definition['tenantId'];
  /** Set this if a row that has no tenant applies to every tenant's definitions. */
  coversAll?: boolean;
}

export function DefinitionName({ id, tenantId, coversAll }: NameProps): ReactNode {
  const definitions = useAllRows<Definition>(useCan()(VIEW_PERMISSION) && PATHS.definitions);
  if (id === null) return ALL_DEFINITIONS;
  const known = definitions.find(
    (each) => each.id === id && (each.tenantId === tenantId || (coversAll && tenantId === null)),
  );
  if (known || definitions.length === 0) return known?.name ?? id;
  return (
    <>
      {id} <Status tone="warn">{t('No event has had this id', '尚无事件使用此 ID')}</Status>
    </>
  );
}

/** A caller who may not list definitions sees their ids in lists, and so types one. */
export function DefinitionFilter({ filters }: { filters: Filters }): ReactNode {
  const definitions = useAllRows<Definition>(useCan()(VIEW_PERMISSION) && PATHS.definitions);
  const common = { filters, name: 'definitionId' };
  if (definitions.length === 0) return <TextFilter {...common} label={t('Definition id', '流程定义 ID')} />;
  const words = Object.fromEntries(definitions.map(({ id, name }) => [id, name ? `${name} (${id})` : String(id)]));
  return <ChoiceFilter {...common} label={t('Definition', '流程定义')} words={words} isSearchable />;
}

/**
 * Suggests the definitions that the bus has seen. Any other id is accepted, but not a definition's name or another
 * tenant's id.
 */
export function DefinitionField({ required, ...field }: FormItemProps): ReactNode {
  const [tenantId, platformScope, { platform }] = [useFormTenant(), useContext(PlatformScopeContext), useMe()];
  const all = useAllRows<Definition>(useCan()(VIEW_PERMISSION) && PATHS.definitions, { tenantId });
  const own = platform && !tenantId && platformScope !== 'all' ? all.filter((each) => each.tenantId === null) : all;

  async function validator(_rule: unknown, value: unknown): Promise<void> {
    const typed = String(value ?? '').trim();
    if (!typed || own.some(({ id }) => String(id) === typed)) return;
    const ids = own
      .filter(({ name }) => name === typed)
      .map(({ id }) => id)
      .join(', ');
    if (ids) throw new Error(t(`That is a name. Its id is ${ids}.`, `这是流程名称，对应的 ID 是 ${ids}。`));
    const other = all.find(({ id, name }) => String(id) === typed || name === typed)?.tenantId;
    if (other)
      throw new Error(
        t(
          `That is the tenant ${other}'s. Name that tenant above, or this will never apply.`,
          `该流程属于租户 ${other}。请在上方填写租户，否则不会生效。`,
        ),
      );
  }
  return (
    <Field {...field} required={required} rules={[{ validator }]} dependencies={['tenantId']} validateTrigger="onBlur">
      <DefinitionInput definitions={own} placeholder={required ? undefined : ALL_DEFINITIONS} />
    </Field>
  );
}

interface InputProps extends ControlProps<string | number | null> {
  definitions: Definition[];
  placeholder?: string;
  onBlur?(): void;
}

function DefinitionInput({ value, definitions, onBlur, ...control }: InputProps): ReactNode {
  const typed = String(value ?? '');
  const names = new Map(definitions.map(({ id, name }) => [String(id), name]));
  const options = [...names].map(([id, name]) => ({ value: id, label: name ? `${name} (${id})` : id }));
  function replaceNameWithId(): void {
    const [only, another] = [...names].filter(([, name]) => name === typed.trim());
    if (only && !another && !names.has(typed.trim())) control.onChange?.(only[0]);
    onBlur?.();
  }
  return <AutoComplete {...control} value={typed} options={filterOptions(options, typed)} onBlur={replaceNameWithId} />;
}
