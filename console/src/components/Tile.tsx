import type { ReactNode } from 'react';
import type { Tone } from './statuses.tsx';

interface Props {
  label: string;
  figure: ReactNode;
  note: ReactNode;
  tone?: Tone | false;
}

export function Tile({ label, figure, note, tone }: Props): ReactNode {
  return (
    <div className="panel">
      <div>{label}</div>
      <div className={`figure ${tone || ''}`}>{figure}</div>
      <div className="faint">{note}</div>
    </div>
  );
}
