import type { ReactNode } from 'react';
import { CHANNELS, NOTIFICATION_KINDS, optionsOf } from '../words.ts';

/** The kinds whose email and SMS can be turned off. */
const KINDS = ['todo', 'result', 'urge', 'transfer'] as const;
type Kind = (typeof KINDS)[number];

interface Props {
  heading: string;
  switchFor(kind: Kind, channel: keyof typeof CHANNELS, label: string): ReactNode;
  lastColumn?: [title: string, render: (kind: Kind) => ReactNode];
}

/** A switch for each kind of notification on each channel. */
export function ChannelTable({ heading, switchFor, lastColumn }: Props): ReactNode {
  const channels = optionsOf(CHANNELS);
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
        {KINDS.map((kind) => (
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
