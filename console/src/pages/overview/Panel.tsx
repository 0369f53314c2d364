import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Loaded } from '../../parts/Loaded.tsx';

interface Props<Data> {
  title: string;
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}

export function Panel<Data>({ title, query, children }: Props<Data>): ReactNode {
  return (
    <section className="panel">
      <h2>{title}</h2>
      <Loaded query={query}>{(data) => <div className="stack">{children(data)}</div>}</Loaded>
    </section>
  );
}
