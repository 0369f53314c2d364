import type { ReactNode } from 'react';
import { SWITCHED_KINDS, type SwitchedKind } from '../../../src/people/directory/kinds.ts';
import { CHANNELS, NOTIFICATION_KINDS, toOptions } from '../words.ts';

interface Props {
  heading: string;
  switchFor(kind: SwitchedKind, channel: keyof typeof CHANNELS, label: string): ReactNode;
  lastColumn?: [title: string, render: (kind: SwitchedKind) => ReactNode];
}

/** A switch for each kind of notification on each channel. */
export function ChannelTable({ heading, switchFor, lastColumn }: Props): ReactNode {
  const channels = toOptions(CHANNELS);
  return (
    <table className="matrix">
      <thead className="faint">
        <tr>
          <th>{heading}</th>
          {channels.map(({ label }) => (
            <th key={label}>{label}</th>
          ))}
          {lastColumn && <th style={{ width: '40%' }}>{lastColumn[0]}</th>}
        </tr>
      </thead>
      <tbody>
        {SWITCHED_KINDS.map((kind) => (
          <tr key={kind}>
            <th>{NOTIFICATION_KINDS[kind]}</th>
            {channels.map(({ value, label }) => (
              <td key={value}>{switchFor(kind, value, `${NOTIFICATION_KINDS[kind]} ${label}`)}</td>
            ))}
            {lastColumn && <td>{lastColumn[1](kind)}</td>}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
