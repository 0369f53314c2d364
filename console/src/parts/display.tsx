import type { UseQueryResult } from '@tanstack/react-query';
import { Alert, Button, Skeleton, Typography } from 'antd';
import dayjs from 'dayjs';
import { applyEdits, format } from 'jsonc-parser';
import { Fragment, type ReactNode } from 'react';
import { stringifyExact } from '../../../src/json/raw.ts';
import { locale, t } from '../language.ts';

export type Tone = 'good' | 'warn' | 'bad' | 'busy' | 'quiet';

export const NOTHING = '—';

export function formatTime(time: string): string {
  return dayjs(time).format('YYYY-MM-DD HH:mm:ss');
}

export function formatCount(count: number): string {
  return count.toLocaleString(locale);
}

export function formatDuration(ms: number | null): string {
  if (ms === null) return NOTHING;
  const [size, unit] = (
    [
      [86_400_000, 'day'],
      [3_600_000, 'hour'],
      [60_000, 'minute'],
      [1_000, 'second'],
    ] as const
  ).find(([least]) => ms >= least) ?? [1, 'millisecond'];
  return (ms / size).toLocaleString(locale, { style: 'unit', unit, maximumFractionDigits: size === 1 ? 0 : 1 });
}

export function Time({ at }: { at: string | null }): ReactNode {
  return at ? (
    <time className="nowrap" dateTime={at}>
      {formatTime(at)}
    </time>
  ) : (
    NOTHING
  );
}

export function Status({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`status ${tone}`}>{children}</span>;
}

/** A cell with a second, quieter line. */
export function TwoLines({ children, below }: { children: ReactNode; below?: ReactNode }): ReactNode {
  return (
    <>
      <div>{children}</div>
      {below && (
        <div className="faint clip" title={typeof below === 'string' ? below : undefined}>
          {below}
        </div>
      )}
    </>
  );
}

export function Heading({ title, about, children }: { title: string; about: string; children?: ReactNode }): ReactNode {
  return (
    <div className="row spread">
      <div>
        <h1>{title}</h1>
        <div className="faint">{about}</div>
      </div>
      <div className="row">{children}</div>
    </div>
  );
}

/** Labels and values. Those with no value are left out. */
export function Facts({ items }: { items: [label: string, value: ReactNode][] }): ReactNode {
  const present = items.filter(([, value]) => value !== null && value !== undefined && value !== false && value !== '');
  return (
    <dl className="facts">
      {present.map(([label, value]) => (
        <Fragment key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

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
  // Indenting takes time in proportion to the square of the length, so a huge event is shown as it is.
  return (
    <Code>
      {text.length > 50_000 ? text : applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }))}
    </Code>
  );
}

export function LoadError({ query }: { query: UseQueryResult }): ReactNode {
  if (!query.error) return null;
  const again = (
    <Button size="small" onClick={() => query.refetch()}>
      {t('Try again', '重试')}
    </Button>
  );
  return <Alert type="error" showIcon title={query.error.message} action={again} />;
}

export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}): ReactNode {
  if (query.data === undefined) return query.error ? <LoadError query={query} /> : <Skeleton active title={false} />;
  return (
    <>
      <LoadError query={query} />
      {children(query.data)}
    </>
  );
}
