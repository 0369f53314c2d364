import { Drawer, type DrawerProps, Modal, type ModalProps } from 'antd';
import { type ReactNode, useEffect, useState } from 'react';

/** On unmount, returns the keyboard's focus to the element that had it on mount. */
function ReturnFocus(): null {
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  useEffect(() => () => void setTimeout(() => opener?.focus({ preventScroll: true })), [opener]);
  return null;
}

/** A drawer that is always open. Render it conditionally. */
export function SideDrawer(props: DrawerProps): ReactNode {
  return (
    <>
      <ReturnFocus />
      <Drawer open {...props} />
    </>
  );
}

/** A modal that only shows something, and is always open. Render it conditionally. */
export function ViewModal({ onClose, ...props }: ModalProps & { onClose(): void }): ReactNode {
  return <Modal open footer={null} onCancel={onClose} {...props} />;
}

export type OpenDialog = (render: (close: () => void) => ReactNode) => void;

/**
 * Returns the element to render and a function that opens a dialog. Call it in a component above the list, since a
 * refresh may unmount the row that was clicked.
 */
export function useDialog(): [ReactNode, OpenDialog] {
  const [dialog, setDialog] = useState<ReactNode>();
  const open: OpenDialog = (render) =>
    setDialog(
      <>
        <ReturnFocus />
        {render(() => setDialog(undefined))}
      </>,
    );
  return [dialog, open];
}
