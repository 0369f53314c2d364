// The containers of a form: a drawer, a modal or a page.
import { Alert, App, Button, Modal } from 'antd';
import { type ReactNode, useEffect } from 'react';
import { t } from '../language.ts';
import { SideDrawer } from './dialogs.tsx';
import { type ApiForm, type ApiFormProps, useApiForm } from './useApiForm.tsx';

const SAVE = t('Save', '保存');

export interface DialogProps<Values> extends ApiFormProps<Values> {
  title: string;
  submitLabel?: string;
  onClose(): void;
}

function Footer({
  form,
  submitLabel = SAVE,
  onClose,
}: {
  form: ApiForm;
  submitLabel?: string;
  onClose?(): void;
}): ReactNode {
  return (
    <div className="stack" style={{ textAlign: 'start' }}>
      {form.warningText && <Alert className="wrap" type="warning" showIcon title={form.warningText} />}
      {form.errorText && <Alert className="wrap" type="error" showIcon title={form.errorText} />}
      <div className="row" style={{ justifyContent: onClose && 'end' }}>
        {onClose && <Button onClick={onClose}>{t('Close', '关闭')}</Button>}
        {!form.isReadOnly && (
          <Button type="primary" htmlType="submit" form={form.id} loading={form.isBusy}>
            {submitLabel}
          </Button>
        )}
      </div>
    </div>
  );
}

/** Returns a function that closes a form, after a confirmation if it has unsaved changes. */
function useConfirmedClose(
  { hasChanges }: ApiForm,
  onClose: () => void,
  skipsConfirmation = false,
): () => Promise<void> {
  const { modal } = App.useApp();
  const hasUnsavedChanges = (): boolean => !skipsConfirmation && hasChanges();
  useEffect(() => {
    const warnOnUnload = (event: Event): unknown => hasUnsavedChanges() && event.preventDefault();
    addEventListener('beforeunload', warnOnUnload);
    return () => removeEventListener('beforeunload', warnOnUnload);
  });
  const confirmation = {
    title: t('Discard what you have typed?', '放弃已填写的内容？'),
    okText: t('Discard', '放弃'),
    cancelText: t('Keep editing', '继续编辑'),
    okButtonProps: { danger: true },
    focusable: { autoFocusButton: 'cancel' as const },
  };
  return async () => {
    if (!hasUnsavedChanges() || (await modal.confirm(confirmation))) onClose();
  };
}

export function FormDrawer<Values>({ title, submitLabel, onClose, ...props }: DialogProps<Values>): ReactNode {
  const form = useApiForm(props, onClose);
  const close = useConfirmedClose(form, onClose);
  return (
    <SideDrawer
      title={title}
      size={640}
      onClose={close}
      footer={<Footer form={form} submitLabel={submitLabel} onClose={close} />}
    >
      {form.element}
    </SideDrawer>
  );
}

/** Set `stayOpen` for a form whose result is shown in the dialog itself. */
export function FormModal<Values>({
  title,
  submitLabel,
  onClose,
  stayOpen,
  ...props
}: DialogProps<Values> & { stayOpen?: boolean }): ReactNode {
  const form = useApiForm(props, stayOpen ? undefined : onClose);
  const close = useConfirmedClose(form, onClose, stayOpen);
  return (
    <Modal
      open
      title={title}
      onCancel={close}
      footer={<Footer form={form} submitLabel={submitLabel} onClose={close} />}
    >
      {form.element}
    </Modal>
  );
}

export function PageForm<Values>(props: ApiFormProps<Values>): ReactNode {
  const form = useApiForm(props);
  return (
    <>
      {form.element}
      <Footer form={form} />
    </>
  );
}

/** A collapsible part of a form. It opens automatically when one of its fields has an error. */
export function Section({
  title,
  isOpen,
  children,
}: {
  title: string;
  isOpen?: boolean;
  children: ReactNode;
}): ReactNode {
  return (
    <details className="section" open={isOpen}>
      <summary>{title}</summary>
      {children}
    </details>
  );
}
