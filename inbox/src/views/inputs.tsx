// The controls of the preferences, each with its label.
import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useTranslate } from '../language.ts';

interface Labelled<Value> {
  label: string;
  onChange(value: Value): void;
}

export function Switch({
  label,
  isLabelHidden,
  isOn,
  onChange,
}: Labelled<boolean> & { isOn: boolean; isLabelHidden?: boolean }): VNode {
  return (
    <label class="row spread">
      {!isLabelHidden && label}
      <button type="button" role="switch" aria-label={label} aria-checked={isOn} onClick={() => onChange(!isOn)} />
    </label>
  );
}

export function Select({
  label,
  options,
  value,
  onChange,
}: Labelled<string | null> & { options: { value: string; label: string }[]; value?: string | null }): VNode {
  const [t, id] = [useTranslate(), useId()];
  return (
    <div class="row spread">
      <label for={id}>{label}</label>
      <select id={id} value={value ?? ''} onChange={(event) => onChange(event.currentTarget.value || null)}>
        <option value="">{t('Not chosen', '未选择')}</option>
        {options.map((option) => (
          <option key={option.value} value={option.value}>
            {option.label}
          </option>
        ))}
      </select>
    </div>
  );
}

/**
 * Saves at Enter or when it loses the focus. A time field reports a change at every digit, and half a time could end the
 * quiet hours and send all that they hold.
 */
export function TimeInput({ label, value, onChange }: Labelled<string> & { value: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  // Not given as `value`, or any push would undo what is being typed.
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  function commit({ currentTarget: field }: { currentTarget: HTMLInputElement }): void {
    if (!field.value) field.value = value;
    if (field.value !== value) onChange(field.value);
  }
  return (
    <label class="stack tight">
      <span class="faint">{label}</span>
      <input ref={input} type="time" onBlur={commit} onKeyDown={(event) => event.key === 'Enter' && commit(event)} />
    </label>
  );
}
