import { Button } from 'antd';
import type { ReactNode } from 'react';
import { useCan } from '../../session.ts';
import { useFilters } from '../../url-state.ts';

/** Opens the job's drawer over whichever page is showing. */
export function JobLink({ id, children = id }: { id: number; children?: ReactNode }): ReactNode {
  const filters = useFilters();
  const can = useCan();
  if (!can('workflow:job:view')) return children;
  return (
    <Button
      type="link"
      size="small"
      style={{ padding: 0 }}
      onClick={() => filters.set({ job: id }, { keepPage: true })}
    >
      {children}
    </Button>
  );
}
