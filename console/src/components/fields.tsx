// A control with its label, bound to the form around it.
import { Form, type FormItemProps, Input, Switch, type SwitchProps } from 'antd';
import type { ReactElement, ReactNode } from 'react';
import { t } from '../language.ts';

export function Field({
  required,
  children = <Input />,
  ...item
}: FormItemProps & { children?: ReactElement }): ReactNode {
  const rules = [
    ...(required ? [{ required, message: t('This is required.', '此项必填。') }] : []),
    ...(item.rules ?? []),
  ];
  return (
    <Form.Item {...item} rules={rules}>
      {children}
    </Form.Item>
  );
}

function LabelledSwitch({ label, ...control }: SwitchProps & { label: ReactNode }): ReactNode {
  return (
    <div className="row">
      <Switch size="small" {...control} />
      <label htmlFor={control.id}>{label}</label>
    </div>
  );
}

export function SwitchField({ label, ...item }: FormItemProps): ReactNode {
  return (
    <Form.Item {...item} valuePropName="checked">
      <LabelledSwitch label={label} />
    </Form.Item>
  );
}

/** A switch for a `status` that is `enabled` or `disabled`. */
export function StatusField({ extra }: { extra?: string }): ReactNode {
  return (
    <SwitchField
      name="status"
      label={t('Enabled', '启用')}
      extra={extra}
      getValueProps={(status) => ({ checked: status === 'enabled' })}
      normalize={(on) => (on ? 'enabled' : 'disabled')}
    />
  );
}
