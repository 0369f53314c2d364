// The fields of a connector's or a source's type, drawn from the description that the service gives.
import { Form, Input, InputNumber, Select, Switch, Typography } from 'antd';
import { Fragment, type ReactElement, type ReactNode } from 'react';
import { groupBy } from '../../../src/base/collections.ts';
import { locale, t } from '../language.ts';
import type { Connector, ConnectorType } from '../types.ts';
import { labelTypes } from './connectors.tsx';
import { Field, SwitchField } from './fields.tsx';
import { Section } from './forms.tsx';
import { Choice, type ControlProps, KeyValueInput, OptionalSelect, SecretInput } from './inputs.tsx';
import { JsonInput, RowsInput } from './RowsInput.tsx';

type Described = ConnectorType['fields'][number];

const KEEPS_STORED = t('Blank keeps the present one', '留空表示不修改');

export interface Typed {
  name: string;
  label: ConnectorType['label'];
  fields: Described[];
}

function initialConfig(type: Typed | undefined): object {
  return Object.fromEntries(
    type?.fields.flatMap(({ name, initial }) => (initial === undefined ? [] : [[name, initial]])) ?? [],
  );
}

/** The first values of a new row. */
export function blankOfType([type]: Typed[]): object {
  return { type: type?.name, config: initialConfig(type) };
}

/** Another type starts with its own settings, since two types may mean different things by one name. */
export function TypeChoice({
  types,
  onChange,
  ...select
}: ControlProps<string> & { types: Typed[]; disabled: boolean }): ReactNode {
  const form = Form.useFormInstance();
  function choose(chosen: string): void {
    form.setFieldValue('config', initialConfig(types.find(({ name }) => name === chosen)));
    form.setFieldValue('credentials', {});
    onChange?.(chosen);
  }
  return <Choice words={labelTypes(types)} {...select} onChange={choose} />;
}

type Stored = Pick<Connector, 'config' | 'hasCredentials'> & Partial<Pick<Connector, 'callbackUrl'>>;

/** The fields of the type that the form has chosen. */
export function TypeFields({ types, row }: { types: Typed[]; row?: Stored }): ReactNode {
  const chosen = Form.useWatch('type');
  const type = types.find(({ name }) => name === chosen);
  return (
    <>
      {type && <FieldsOf key={type.name} type={type} row={row} />}
      {row?.hasCredentials && (
        <SwitchField
          name="replaceCredentials"
          label={t(
            'Remove the stored credentials, and keep only those entered above',
            '清除已保存的凭据，只保留上面填写的',
          )}
        />
      )}
    </>
  );
}

function FieldsOf({ type, row }: { type: Typed; row?: Stored }): ReactNode {
  const values = { ...Form.useWatch('config', { preserve: true }), shared: Form.useWatch('shared') };
  // Behind a switch that is off, a field with a value stays, so that it can be emptied.
  const shown = type.fields.filter(
    ({ name, when }) => !when || (when.is ? values[when.setting] === when.is : values[when.setting] || values[name]),
  );
  const mayBeStored = ({ part, when }: Described): boolean =>
    part === 'credentials' &&
    row?.hasCredentials === true &&
    (!when || values[when.setting] === row.config[when.setting]);

  return (
    <>
      {[...groupBy(shown, ({ section }) => section?.[locale] ?? '')].map(([title, fields]) => {
        const grid = (
          <div className="columns">
            {fields.map((field) => (
              <TypeField key={field.name} field={field} isNew={!row?.hasCredentials} mayBeStored={mayBeStored(field)} />
            ))}
          </div>
        );
        return <Fragment key={title}>{title ? <Section title={title}>{grid}</Section> : grid}</Fragment>;
      })}
      {shown.some(({ name }) => name === 'approveButtons') && <CallbackUrl url={row?.callbackUrl} />}
    </>
  );
}

function TypeField({
  field,
  isNew,
  mayBeStored,
}: {
  field: Described;
  isNew: boolean;
  mayBeStored: boolean;
}): ReactNode {
  const { part, name, control } = field;
  const isWide = field.size || control === 'switch' || control === 'list' || control === 'pairs' || control === 'rows';
  const item = {
    name: [part, name],
    label: field.label[locale],
    extra: field.help?.[locale],
    className: isWide ? 'wide' : '',
  };
  if (control === 'switch') return <SwitchField {...item} />;
  return (
    <Field
      {...item}
      required={field.required && (isNew || part === 'config')}
      normalize={(value) => (value === '' && part === 'config' ? null : value)}
    >
      {buildControl(field, mayBeStored ? KEEPS_STORED : field.placeholder?.[locale])}
    </Field>
  );
}

function buildControl(
  { part, control, size, required, initial, options, rows }: Described,
  placeholder?: string,
): ReactElement {
  if (rows) {
    const fields = rows.fields.map((field) => ({
      ...field,
      label: field.label[locale],
      input: field.control === 'switch' ? <Switch size="small" /> : buildControl(field, field.placeholder?.[locale]),
    }));
    return <RowsInput keyLabel={rows.key[locale]} fields={fields} add={placeholder ?? t('Add', '添加')} />;
  }
  if (control === 'json') return <JsonInput placeholder={placeholder} />;
  if (control === 'number') return <InputNumber style={{ width: '100%' }} placeholder={placeholder} />;
  if (control === 'pairs') return <KeyValueInput add={placeholder ?? t('Add', '添加')} />;
  if (control === 'list')
    return <Select mode="tags" open={false} tokenSeparators={[',', '，', ' ']} placeholder={placeholder} />;
  if (control === 'choice') {
    const choices = options?.map(({ value, label }) => ({ value, label: label[locale] }));
    return (
      <OptionalSelect allowClear={!required && initial === undefined} options={choices} placeholder={placeholder} />
    );
  }
  if (size === 'lines')
    return <Input.TextArea className="mono" rows={3} autoComplete="off" spellCheck={false} placeholder={placeholder} />;
  return part === 'credentials' ? <SecretInput placeholder={placeholder} /> : <Input placeholder={placeholder} />;
}

function CallbackUrl({ url }: { url: string | null | undefined }): ReactNode {
  return (
    <Form.Item label={t('Callback URL, to give to the vendor', '回调地址（填写到平台后台）')}>
      {url ? (
        <OwnUrl url={url} />
      ) : (
        <span className="faint">{t('It is shown here once the connector is saved.', '保存后在此显示。')}</span>
      )}
    </Form.Item>
  );
}

/** Without ZENITH_PUBLIC_URL an address of the bus is only a path, under the same prefix as this page. */
export function OwnUrl({ url }: { url: string }): ReactNode {
  return (
    <Typography.Text copyable className="mono wrap">
      {new URL(url.replace(/^\//, ''), location.href).href}
    </Typography.Text>
  );
}
