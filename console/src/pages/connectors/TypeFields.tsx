// The fields of a connector's type, drawn from the description that the service gives.
import { Form, Input, InputNumber, Select, Typography } from 'antd';
import { Fragment, type ReactElement, type ReactNode } from 'react';
import { groupBy } from '../../../../src/base/collections.ts';
import { Field, SwitchField } from '../../components/fields.tsx';
import { Section } from '../../components/forms.tsx';
import { KeyValueInput, OptionalSelect, SecretInput } from '../../components/inputs.tsx';
import { locale, t } from '../../language.ts';
import type { Connector, ConnectorType } from '../../types.ts';

type Described = ConnectorType['fields'][number];

const KEEPS_STORED = t('Blank keeps the present one', '留空表示不修改');

export function TypeFields({ type, connector }: { type: ConnectorType; connector?: Connector }): ReactNode {
  const values = { ...Form.useWatch('config', { preserve: true }), shared: Form.useWatch('shared') };
  // Behind a switch that is off, a field with a value stays, so that it can be emptied.
  const shown = type.fields.filter(
    ({ name, when }) => !when || (when.is ? values[when.setting] === when.is : values[when.setting] || values[name]),
  );
  const mayBeStored = ({ part, when }: Described): boolean =>
    part === 'credentials' &&
    connector?.hasCredentials === true &&
    (!when || values[when.setting] === connector.config[when.setting]);

  return (
    <>
      {[...groupBy(shown, ({ section }) => section?.[locale] ?? '')].map(([title, fields]) => {
        const grid = (
          <div className="columns">
            {fields.map((field) => (
              <TypeField
                key={field.name}
                field={field}
                isNew={!connector?.hasCredentials}
                mayBeStored={mayBeStored(field)}
              />
            ))}
          </div>
        );
        return <Fragment key={title}>{title ? <Section title={title}>{grid}</Section> : grid}</Fragment>;
      })}
      {shown.some(({ name }) => name === 'approveButtons') && <CallbackUrl url={connector?.callbackUrl} />}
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
  const isWide = field.size || control === 'switch' || control === 'list' || control === 'pairs';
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
  { part, control, size, required, initial, options }: Described,
  placeholder?: string,
): ReactElement {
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
        // Without ZENITH_PUBLIC_URL the callback is only a path, under the same prefix as this page.
        <Typography.Text copyable className="mono wrap">
          {new URL(url.replace(/^\//, ''), location.href).href}
        </Typography.Text>
      ) : (
        <span className="faint">{t('It is shown here once the connector is saved.', '保存后在此显示。')}</span>
      )}
    </Form.Item>
  );
}
