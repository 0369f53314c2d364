// Forms that put each of the server's complaints at its field.
import { useQueryClient } from '@tanstack/react-query';
import { Alert, App, Button, Drawer, Form, Modal } from 'antd';
import { type ReactNode, useId, useState } from 'react';
import { ApiError } from '../api.ts';
import { t } from '../language.ts';

export const SAVE = t('Save', '保存');

interface ApiFormProps<Values> {
  id?: string;
  initial?: object;
  disabled?: boolean;
  /** May give back a text to show, or a row with `warnings`. */
  submit(values: Values): Promise<unknown>;
  onChange?(): void;
  onDone?(): void;
  children: ReactNode;
}

export function ApiForm<Values>({
  id,
  initial,
  disabled,
  submit,
  onChange,
  onDone,
  children,
}: ApiFormProps<Values>): ReactNode {
  const [form] = Form.useForm();
  const { message } = App.useApp();
  const queries = useQueryClient();
  const [state, setState] = useState<{ busy?: boolean; complaint?: string }>({});

  /** Gives those complaints that no field on screen could take. */
  function placeComplaints(error: Error): string | undefined {
    const issues = (error instanceof ApiError && error.failure.issues) || [{ path: '', message: error.message }];
    const longestFirst = form
      .getFieldsError()
      .map(({ name }) => name)
      .sort((a, b) => b.length - a.length);
    const unplaced = issues.filter(({ path, message: words }, index) => {
      const dotted = `${path.replace(/\[(\d+)\]/g, '.$1')}.`;
      const name = longestFirst.find((field) => dotted.startsWith(`${field.join('.')}.`));
      if (!name) return true;
      const within = dotted.slice(name.join('.').length + 1, -1);
      form.setFields([{ name, errors: [within ? `${within}: ${words}` : words] }]);
      if (index === 0) form.scrollToField(name, { block: 'center', focus: true });
      // A field in a folded section is there, but cannot be seen.
      return !document.getElementById([id, ...name].join('_'))?.checkVisibility();
    });
    return unplaced.map(({ path, message: words }) => (path ? `${path}: ${words}` : words)).join('\n') || undefined;
  }

  async function finish(values: Values): Promise<void> {
    if (state.busy) return;
    setState({ busy: true });
    try {
      const result = await submit(values);
      for (const warning of (result as { warnings?: string[] } | null)?.warnings ?? []) {
        void message.warning(warning, 8);
      }
      if (result !== undefined) void message.success(typeof result === 'string' ? result : t('Saved.', '已保存。'));
      setState({});
      onDone?.();
      await queries.invalidateQueries();
    } catch (error) {
      setState({ complaint: placeComplaints(error as Error) });
    }
  }

  return (
    <Form
      form={form}
      name={id}
      layout="vertical"
      disabled={disabled}
      initialValues={initial}
      scrollToFirstError={{ block: 'center', focus: true }}
      aria-busy={state.busy}
      onValuesChange={onChange}
      onFinish={finish}
    >
      {children}
      {state.complaint && <Alert className="wrap" type="error" showIcon title={state.complaint} />}
    </Form>
  );
}

interface DialogProps<Values> extends Omit<ApiFormProps<Values>, 'id' | 'onDone'> {
  title: string;
  submitLabel?: string;
  onClose(): void;
}

function footerOf(id: string, submitLabel: string, onClose: () => void): ReactNode {
  return (
    <div className="row" style={{ justifyContent: 'end' }}>
      <Button onClick={onClose}>{t('Close', '关闭')}</Button>
      <Button type="primary" htmlType="submit" form={id}>
        {submitLabel}
      </Button>
    </div>
  );
}

export function FormDrawer<Values>({ title, submitLabel = SAVE, onClose, ...form }: DialogProps<Values>): ReactNode {
  const id = useId();
  return (
    <Drawer
      open
      title={title}
      size={640}
      mask={{ closable: false }}
      onClose={onClose}
      footer={footerOf(id, submitLabel, onClose)}
    >
      <ApiForm id={id} onDone={onClose} {...form} />
    </Drawer>
  );
}

/** With `stayOpen`, for a form whose result is shown in the dialog itself. */
export function FormModal<Values>({
  title,
  submitLabel = SAVE,
  onClose,
  stayOpen,
  ...form
}: DialogProps<Values> & { stayOpen?: boolean }): ReactNode {
  const id = useId();
  return (
    <Modal open title={title} onCancel={onClose} footer={footerOf(id, submitLabel, onClose)}>
      <ApiForm id={id} onDone={stayOpen ? undefined : onClose} {...form} />
    </Modal>
  );
}
