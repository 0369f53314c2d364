// Form controls that know nothing of the API.
import { DeleteOutlined, PlusOutlined } from '@ant-design/icons';
import { Button, Checkbox, Input, Select, type SelectProps } from 'antd';
import { type ReactNode, useState } from 'react';
import { toText } from '../../../src/json/raw.ts';
import { t } from '../language.ts';
import { toOptions } from '../words.ts';

export interface ControlProps<Value> {
  id?: string;
  value?: Value;
  onChange?(value: Value): void;
}

export function Choice({ words, ...select }: SelectProps & { words: Record<string, string> }): ReactNode {
  return <Select options={toOptions(words)} {...select} />;
}

/** Clearing the select gives null, since the API keeps the stored value of a field that is left out. */
export function OptionalSelect({ onChange, ...select }: SelectProps): ReactNode {
  return <Select allowClear {...select} onChange={(value) => onChange?.(value ?? null)} />;
}

/** A list of values that are typed, with commas or spaces between them. */
export function TagsInput(props: SelectProps): ReactNode {
  return <Select mode="tags" open={false} tokenSeparators={[',', '，', ' ']} {...props} />;
}

interface Option {
  value: string | number;
  label: string;
}

const MAX_OPTIONS = 100;

/** Returns the first options whose label contains the typed text. There may be thousands, too many to render. */
export function filterOptions<Each extends Option>(options: Each[], typed: string): Each[] {
  const wanted = typed.trim().toLowerCase();
  return options.filter(({ label }) => label.toLowerCase().includes(wanted)).slice(0, MAX_OPTIONS);
}

/** A searchable select for one of a tenant's rows, or none. */
export function RowSelect({ options, ...select }: Omit<SelectProps, 'options'> & { options: Option[] }): ReactNode {
  const [typed, setTyped] = useState('');
  return (
    <OptionalSelect
      {...select}
      options={filterOptions(options, typed)}
      showSearch={{ filterOption: false, searchValue: typed, onSearch: setTyped }}
      labelRender={({ value }) => options.find((option) => option.value === value)?.label ?? value}
    />
  );
}

interface GroupsProps<Key> extends ControlProps<Key[]> {
  groups: [heading: string, options: { value: Key; label: string }[]][];
}

export function CheckboxGroups<Key extends string>({ id, groups, value = [], onChange }: GroupsProps<Key>): ReactNode {
  const set = (keys: Key[], on: boolean): void =>
    onChange?.([...value.filter((key) => !keys.includes(key)), ...(on ? keys : [])]);
  return (
    <div id={id}>
      {groups.map(([heading, options]) => {
        const keys = options.map((option) => option.value);
        const checkedCount = keys.filter((key) => value.includes(key)).length;
        return (
          <fieldset key={heading} className="group">
            <legend>
              <Checkbox
                checked={checkedCount === keys.length}
                indeterminate={checkedCount > 0 && checkedCount < keys.length}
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

/** Edits a list of names and values. A value that is not a string keeps its type until it is edited. */
export function KeyValueInput({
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
  const names = rows.map(({ name }) => name.trim());
  const repeated = names.find((name, index) => name && names.indexOf(name) < index);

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
      {repeated && (
        <div className="bad" role="alert" data-problem>
          {t(`Two rows are named ${repeated}.`, `有两行的名称都是 ${repeated}。`)}
        </div>
      )}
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

/** For a stored secret, which is never shown. */
export function SecretInput(props: { placeholder?: string }): ReactNode {
  return <Input type="password" autoComplete="new-password" {...props} />;
}
