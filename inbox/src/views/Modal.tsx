import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

interface Props {
  class: string;
  label: string;
  style?: Record<string, string>;
  /** The person has pressed Escape or Back, or outside it. It stays open for as long as it is rendered. */
  onDismiss(): void;
  children: ComponentChildren;
}

/** The browser's own dialog, which lies over whatever the portal stacks or clips, and holds and returns the focus. */
export function Modal({ label, onDismiss, children, ...looks }: Props): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  /** Selecting text and letting go outside is a click on the backdrop too. */
  const pressedOn = useRef<EventTarget>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);

  // A browser closes a dialog at the second Escape, whatever its `cancel` handler says.
  function reopen(): void {
    if (ref.current?.isConnected && !ref.current.open) ref.current.showModal();
  }
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape does what a click on the backdrop does
    <dialog
      {...looks}
      ref={ref}
      aria-label={label}
      onCancel={(event) => {
        event.preventDefault();
        onDismiss();
      }}
      onClose={reopen}
      onPointerDown={({ target }) => {
        pressedOn.current = target;
      }}
      onClick={({ target }) => target === ref.current && target === pressedOn.current && onDismiss()}
    >
      <div class="sheet">{children}</div>
    </dialog>
  );
}
