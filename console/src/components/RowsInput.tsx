// Controls for settings that are objects.
import { DeleteOutlined, PlusOutlined } from '@ant-design/icons';
import { Button, Input } from 'antd';
import { type ChangeEvent, cloneElement, type ReactElement, type ReactNode, useState } from 'react';
import { parseOrUndefined } from '../../../src/json/parse.ts';
import { isRecord, stringifyExact } from '../../../src/json/raw.ts';
import { t } from '../language.ts';
import type { ControlProps } from './inputs.tsx';

type Values = Record<string, unknown>;

interface RowsProps extends ControlProps<Record<string, Values>> {
  keyLabel: string;
  fields: { name: string; label: string; input: ReactElement }[];
  add: string;
}

/** Edits a map whose values are objects, one box for each key. */
export function RowsInput({ id, value, onChange, keyLabel, fields, add }: RowsProps): ReactNode {
  const [rows, setRows] = useState(() =>
    Object.entries(value ?? {}).map(([name, values], key) => ({ key, name, values })),
  );
  function update(next: typeof rows): void {
    setRows(next);
    onChange?.(Object.fromEntries(next.map(({ name, values }) => [name, values])));
  }
  const edit = (key: number, change: object): void =>
    update(rows.map((row) => (row.key === key ? { ...row, ...change } : row)));
  const names = rows.map(({ name }) => name.trim());
  const repeated = names.find((name, index) => names.indexOf(name) < index);

  return (
    <div id={id} className="stack">
      {rows.map(({ key, name, values }) => (
        <fieldset key={key} className="group stack" style={{ gap: 8 }}>
          <div className="row" style={{ flexWrap: 'nowrap' }}>
            <Input
              aria-label={keyLabel}
              placeholder={keyLabel}
              value={name}
              onChange={({ target }) => edit(key, { name: target.value })}
            />
            <Button
              type="text"
              aria-label={t('Remove', '移除')}
              icon={<DeleteOutlined />}
              onClick={() => update(rows.filter((row) => row.key !== key))}
            />
          </div>
          <div className="columns" style={{ rowGap: 8, gridTemplateColumns: '1fr 1fr' }}>
            {fields.map((field) => (
              <div key={field.name}>
                <label htmlFor={`${id}_${key}_${field.name}`} className="faint" style={{ display: 'block' }}>
                  {field.label}
                </label>
                {cloneElement(field.input as ReactElement<ControlProps<unknown>>, {
                  id: `${id}_${key}_${field.name}`,
                  value: values[field.name] ?? undefined,
                  onChange: (given) =>
                    edit(key, {
                      values: {
                        ...values,
                        [field.name]: (given as ChangeEvent<HTMLInputElement>)?.target?.value ?? given,
                      },
                    }),
                })}
              </div>
            ))}
          </div>
        </fieldset>
      ))}
      {repeated !== undefined && (
        <div className="bad" role="alert" data-problem>
          {t(`Two rows are named “${repeated}”.`, `有两行的名称都是“${repeated}”。`)}
        </div>
      )}
      <div>
        <Button
          size="small"
          icon={<PlusOutlined aria-hidden />}
          onClick={() => update([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: '', values: {} }])}
        >
          {add}
        </Button>
      </div>
    </div>
  );
}

export function JsonInput({
  value,
  onChange,
  ...input
}: ControlProps<Values | null> & { placeholder?: string }): ReactNode {
  const [typed, setTyped] = useState(() => (value ? stringifyExact(value) : ''));
  function type(next: string): void {
    setTyped(next);
    const parsed = parseOrUndefined(next);
    onChange?.(isRecord(parsed) ? parsed : null);
  }
  return (
    <>
      <Input {...input} className="mono" value={typed} onChange={({ target }) => type(target.value)} />
      {typed.trim() && !value && (
        <div className="bad" role="alert" data-problem>
          {t('This is not a JSON object.', '这不是 JSON 对象。')}
        </div>
      )}
    </>
  );
}
