// Form controls for things that would otherwise be typed as JSON or as ids.
import { DeleteOutlined, PlusOutlined } from '@ant-design/icons';
import { AutoComplete, Button, Checkbox, Input, Select, type SelectProps } from 'antd';
import { type ReactNode, useState } from 'react';
import { BOT_NAMES, type BotName } from '../../../src/connectors/bots/names.ts';
import { toText } from '../../../src/json/raw.ts';
import { PATHS, useApi } from '../api.ts';
import { t } from '../language.ts';
import { useCan } from '../session.ts';
import type { Connector, ConnectorTypeName, Definition, EventType, Page } from '../types.ts';
import { CONNECTOR_TYPES, EVENT_TYPES, optionsOf, wordFor } from '../words.ts';

export const HTTP_CONNECTORS: ConnectorTypeName[] = ['http', 'webhook'];
export const BOT_CONNECTORS = Object.keys(BOT_NAMES) as BotName[];
export const ALL_DEFINITIONS = t('All definitions', '全部流程');

export interface ControlProps<Value> {
  id?: string;
  value?: Value;
  onChange?(value: Value): void;
}

export function Choice({ words, ...select }: SelectProps & { words: Record<string, string> }): ReactNode {
  return <Select virtual={false} options={optionsOf(words)} {...select} />;
}

function useDefinitions(): Definition[] {
  return (
    useApi<Page<Definition>>(useCan()('workflow:definition:view') && PATHS.definitions, { pageSize: 200 }, false).data
      ?.list ?? []
  );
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
      virtual={false}
      showSearch={{ filterOption: (typed, option) => Boolean(option?.label.includes(typed)) }}
    />
  );
}

function useConnectors(): Connector[] {
  return (
    useApi<Page<Connector>>(useCan()('workflow:connector:view') && PATHS.connectors, { pageSize: 200 }, false).data
      ?.list ?? []
  );
}

export function ConnectorName({ id }: { id: number }): ReactNode {
  return useConnectors().find((connector) => connector.id === id)?.name ?? `#${id}`;
}

export function ConnectorSelect({
  types,
  onChange,
  ...control
}: ControlProps<number | null> & { types: ConnectorTypeName[]; placeholder?: string }): ReactNode {
  const options = useConnectors()
    .filter(({ type }) => types.some((wanted) => wanted === type))
    .map(({ id, name, type }) => ({ value: id, label: `${name} · ${wordFor(CONNECTOR_TYPES, type)}` }));
  const none = t('There is no connector of this kind yet.', '还没有此类连接器。');
  return (
    <Select
      {...control}
      allowClear
      virtual={false}
      options={options}
      notFoundContent={none}
      onChange={(id) => onChange?.(id ?? null)}
    />
  );
}

interface GroupsProps<Key extends string> extends ControlProps<Key[]> {
  groups: [heading: string, options: { value: Key; label: string }[]][];
}

export function CheckboxGroups<Key extends string>({ id, groups, value = [], onChange }: GroupsProps<Key>): ReactNode {
  const set = (keys: Key[], on: boolean): void =>
    onChange?.([...value.filter((key) => !keys.includes(key)), ...(on ? keys : [])]);
  return (
    <div id={id}>
      {groups.map(([heading, options]) => {
        const keys = options.map((option) => option.value);
        const ticked = keys.filter((key) => value.includes(key)).length;
        return (
          <fieldset key={heading} className="group">
            <legend>
              <Checkbox
                checked={ticked === keys.length}
                indeterminate={ticked > 0 && ticked < keys.length}
                onChange={({ target }) => set(keys, target.checked)}
              >
                {heading}
              </Checkbox>
            </legend>
            <div className="choices">
              {options.map(({ value: key, label }) => (
                <Checkbox
                  key={key}
                  title={key}
                  checked={value.includes(key)}
                  onChange={({ target }) => set([key], target.checked)}
                >
                  {label}
                </Checkbox>
              ))}
            </div>
          </fieldset>
        );
      })}
    </div>
  );
}

export function EventPicker(control: ControlProps<EventType[]>): ReactNode {
  const families = { instance: t('Instances', '实例'), node: t('Nodes', '节点'), task: t('Tasks', '任务') };
  const groups = optionsOf(families).map(({ value: family, label }): GroupsProps<EventType>['groups'][number] => [
    label,
    optionsOf(EVENT_TYPES).filter(({ value }) => value.startsWith(family)),
  ]);
  return <CheckboxGroups {...control} groups={groups} />;
}

export function eventSummary(events: EventType[]): string {
  if (events.length === Object.keys(EVENT_TYPES).length) return t('All events', '全部事件');
  const named = events
    .slice(0, 2)
    .map((type) => EVENT_TYPES[type])
    .join(t(', ', '、'));
  return events.length > 2 ? `${named} +${events.length - 2}` : named;
}

/** Names and values. A value that is not text keeps its type until it is edited. */
export function Pairs({
  id,
  value,
  onChange,
  add,
  hint,
}: ControlProps<Record<string, unknown>> & { add: string; hint?: string }): ReactNode {
  const [rows, setRows] = useState(() => Object.entries(value ?? {}).map(([name, item], key) => ({ key, name, item })));
  function update(next: typeof rows): void {
    setRows(next);
    onChange?.(Object.fromEntries(next.filter(({ name, item }) => name || item).map(({ name, item }) => [name, item])));
  }
  const edit = (key: number, change: object): void =>
    update(rows.map((row) => (row.key === key ? { ...row, ...change } : row)));

  return (
    <div id={id} className="stack" style={{ gap: 6 }}>
      {rows.map(({ key, name, item }) => (
        <div key={key} className="row" style={{ flexWrap: 'nowrap' }}>
          <Input
            aria-label={t('Name', '名称')}
            placeholder={t('Name', '名称')}
            value={name}
            style={{ width: '60%' }}
            onChange={({ target }) => edit(key, { name: target.value })}
          />
          <Input
            aria-label={t('Value', '值')}
            placeholder={hint ?? t('Value', '值')}
            value={toText(item)}
            onChange={({ target }) => edit(key, { item: target.value })}
          />
          <Button
            type="text"
            aria-label={t('Remove', '移除')}
            icon={<DeleteOutlined />}
            onClick={() => update(rows.filter((row) => row.key !== key))}
          />
        </div>
      ))}
      <div>
        <Button
          size="small"
          icon={<PlusOutlined aria-hidden />}
          onClick={() => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: '', item: '' }])}
        >
          {add}
        </Button>
      </div>
    </div>
  );
}

export const HEADERS = {
  label: t('Extra headers', '附加请求头'),
  add: t('Add a header', '添加请求头'),
  extra: t('Values are stored encrypted. Leave **** to keep one.', '值会加密保存；保留 **** 表示不修改。'),
};
