import type { MouseEvent, ReactNode } from 'react';
import { Link, useNavigate } from 'react-router';
import { chosenTenant, type Query, withQuery } from '../url-state.ts';

/** A link to another page, which keeps the chosen tenant. */
export function PageLink({ to, query, children }: { to: string; query?: Query; children: ReactNode }): ReactNode {
  const navigate = useNavigate();
  const target = (): string => withQuery(to, { tenant: chosenTenant(), ...query });
  // Compute the target again: this click may have applied a tenant, by taking the focus from the tenant picker.
  function follow(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    void navigate(target());
  }
  return (
    <Link to={target()} onClick={follow}>
      {children}
    </Link>
  );
}
