import { type ReactNode, useState } from 'react';

/** A dialog that is opened by a click: the element to render, and the function that opens one. */
export function useDialog(): [ReactNode, (render: (close: () => void) => ReactNode) => void] {
  const [dialog, setDialog] = useState<ReactNode>();
  return [
    dialog,
    (render) => {
      const opener = document.activeElement as HTMLElement | null;
      setDialog(
        render(() => {
          setDialog(undefined);
          setTimeout(() => opener?.focus());
        }),
      );
    },
  ];
}
