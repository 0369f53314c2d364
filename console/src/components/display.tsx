import { Fragment, type ReactNode } from 'react';
import { EMPTY_VALUE, formatTime, formatZone } from '../format.ts';

export function Time({ at }: { at: string | null }): ReactNode {
  return at ? (
    <time className="nowrap" dateTime={at} title={formatZone(at)}>
      {formatTime(at)}
    </time>
  ) : (
    EMPTY_VALUE
  );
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

/** The cell that names a row. */
export function RowName({ name, below }: { name: ReactNode; below: ReactNode }): ReactNode {
  return (
    <TwoLines below={below}>
      <b>{name}</b>
    </TwoLines>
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
export function DetailList({ items }: { items: [label: string, value: ReactNode][] }): ReactNode {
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
