// A form that is submitted to the API. It tracks which fields changed, and shows each error at its field.
import { Form, type FormInstance } from 'antd';
import { createContext, type ReactNode, useContext, useEffect, useId, useRef, useState } from 'react';
import { stringifyExact } from '../../../src/json/raw.ts';
import { ApiError } from '../api.ts';
import { t } from '../language.ts';
import { type Notice, useNotice, useRefresh } from './feedback.ts';

export type FieldPath = (string | number)[];

export interface FormEdit {
  /** The fields whose values are no longer the initial ones. A list counts as one field. */
  changed: FieldPath[];
  /** The idempotency key, which is the same for every submission of this form. */
  requestKey: string;
}

export interface ApiFormProps<Values> {
  initial?: object;
  disabled?: boolean;
  /** May resolve to a notice to show, or to a row with `warnings`. */
  submit(values: Values, edit: FormEdit): Promise<unknown>;
  onChange?(): void;
  children: ReactNode;
}

export interface ApiForm {
  id: string;
  element: ReactNode;
  isBusy: boolean;
  /** The error to show beside the submit button, where the user is looking. */
  errorText: string | undefined;
  /** From `useFormWarning`. */
  warningText: string | undefined;
  isReadOnly: boolean;
  hasChanges(): boolean;
}

const SetWarning = createContext((_text: string | undefined) => {});

/** Shows a warning beside the form's submit button, and again when it is saved. */
export function useFormWarning(text: string | false | undefined): void {
  const setWarning = useContext(SetWarning);
  useEffect(() => {
    setWarning(text || undefined);
    return () => setWarning(undefined);
  }, [text, setWarning]);
}

const SEE_FIELDS = t('Nothing was done. See the marked fields.', '未能提交，请查看标红的字段。');

export function valueAt(source: unknown, path: FieldPath): unknown {
  return path.reduce((value, key) => (value as Record<string, unknown> | null | undefined)?.[key], source);
}

/** Compares two field values. Null, undefined and the empty string are equal. */
function isSame(a: unknown, b: unknown): boolean {
  return stringifyExact(a ?? '') === stringifyExact(b ?? '');
}

function changedFields(form: FormInstance, initial: object | undefined): FieldPath[] {
  const names = form.getFieldsError().map(({ name }) => name);
  const isWithinAnother = (name: FieldPath): boolean =>
    names.some((outer) => outer.length < name.length && outer.every((key, index) => key === name[index]));
  return names.filter((name) => !isWithinAnother(name) && !isSame(form.getFieldValue(name), valueAt(initial, name)));
}

/** Opens the section that holds an element, and focuses the element if `isFirst`. Returns whether it is now visible. */
function reveal(element: Element | null, isFirst: boolean): boolean {
  element?.closest('details')?.setAttribute('open', '');
  if (isFirst && element instanceof HTMLElement) {
    element.scrollIntoView({ block: 'center' });
    element.focus({ preventScroll: true });
  }
  return element?.checkVisibility() === true;
}

export function useApiForm<Values>(
  { initial, disabled, submit, onChange, children }: ApiFormProps<Values>,
  onDone?: () => void,
): ApiForm {
  const [[form], id] = [Form.useForm(), useId()];
  const [notify, refresh] = [useNotice(), useRefresh()];
  const [state, setState] = useState<{ isBusy?: boolean; errorText?: string }>({});
  const [warningText, setWarningText] = useState<string>();
  // `crypto.randomUUID` is missing on a page that is served over plain HTTP.
  const [requestKey] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join('-'));
  /** The fields that show an error from the server, each with the value that was refused. */
  const fieldErrors = useRef<{ name: FieldPath; value: unknown }[]>([]);
  const findControl = (name: FieldPath): Element | null => document.getElementById([id, ...name].join('_'));

  function clearFieldErrors(shouldClear: (name: FieldPath, value: unknown) => boolean): void {
    const cleared = fieldErrors.current.filter(({ name, value }) => shouldClear(name, value));
    fieldErrors.current = fieldErrors.current.filter((fieldError) => !cleared.includes(fieldError));
    form.setFields(cleared.map(({ name }) => ({ name, errors: [] })));
  }

  /** Shows each of the server's issues at its field. Returns the text for those that have no visible field. */
  function showErrors(error: Error): string {
    const issues = (error instanceof ApiError && error.failure.issues) || [{ path: '', message: error.message }];
    const longestFirst = form
      .getFieldsError()
      .map(({ name }) => name)
      .sort((a, b) => b.length - a.length);
    const unplaced = issues.filter(({ path, message }, index) => {
      const dotted = `${path.replace(/\[(\d+)\]/g, '.$1')}.`;
      const name = longestFirst.find((field) => dotted.startsWith(`${field.join('.')}.`));
      if (!name) return true;
      const within = dotted.slice(name.join('.').length + 1, -1);
      form.setFields([{ name, errors: [within ? `${within}: ${message}` : message] }]);
      fieldErrors.current.push({ name, value: form.getFieldValue(name) });
      return !reveal(findControl(name), index === 0);
    });
    return unplaced.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('\n') || SEE_FIELDS;
  }

  async function finish(values: Values): Promise<void> {
    if (state.isBusy) return;
    // A control sets `data-problem` for an error that its value cannot express, such as two rows with one name.
    const problem = document.getElementById(id)?.querySelector('[data-problem]');
    if (problem) return setState({ errorText: reveal(problem, true) ? SEE_FIELDS : problem.textContent });
    clearFieldErrors(() => true);
    setState({ isBusy: true });
    try {
      const result = await submit(values, { changed: changedFields(form, initial), requestKey });
      const { warnings = [], warning } = (result ?? {}) as { warnings?: string[]; warning?: string };
      for (const each of warningText ? [...warnings, warningText] : warnings) notify({ warning: each });
      if (result !== undefined)
        notify(typeof result === 'string' || warning ? (result as Notice) : t('Saved.', '已保存。'));
      setState({});
      onDone?.();
    } catch (error) {
      setState({ errorText: showErrors(error as Error) });
    }
    await refresh();
  }

  const element = (
    <Form
      form={form}
      name={id}
      layout="vertical"
      disabled={disabled}
      initialValues={initial}
      aria-busy={state.isBusy}
      onValuesChange={() => {
        clearFieldErrors((name, value) => !isSame(value, form.getFieldValue(name)));
        if (state.errorText) setState({});
        onChange?.();
      }}
      onFinish={finish}
      onFinishFailed={({ errorFields }) => {
        for (const [index, { name }] of errorFields.entries()) reveal(findControl(name), index === 0);
        setState({ errorText: SEE_FIELDS });
      }}
    >
      <SetWarning value={setWarningText}>{children}</SetWarning>
    </Form>
  );
  return {
    id,
    element,
    isBusy: state.isBusy === true,
    errorText: state.errorText,
    warningText,
    isReadOnly: disabled === true,
    hasChanges: () => changedFields(form, initial).length > 0,
  };
}
