// Components for text that users copy.
import { Typography } from 'antd';
import { applyEdits, format } from 'jsonc-parser';
import type { ReactNode } from 'react';
import { stringifyExact } from '../../../src/json/raw.ts';

export function Copyable({ children }: { children: string }): ReactNode {
  return (
    <Typography.Text copyable>
      <code>{children}</code>
    </Typography.Text>
  );
}

export function Code({ children }: { children: string }): ReactNode {
  return (
    <div className="code">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <pre tabIndex={0}>{children}</pre>
      <Typography.Text copyable={{ text: children }} />
    </div>
  );
}

export function Json({ value }: { value: unknown }): ReactNode {
  const text = stringifyExact(value);
  // Indenting takes quadratic time, so a very large value is shown unformatted.
  return (
    <Code>
      {text.length > 50_000 ? text : applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }))}
    </Code>
  );
}

/** The API gives a body that is not JSON as text. */
export function Body({ value }: { value: unknown }): ReactNode {
  return typeof value === 'string' ? <Code>{value}</Code> : <Json value={value} />;
}
