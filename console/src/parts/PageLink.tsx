import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { chosenTenant, type Query, withQuery } from '../address.ts';

/** A link to another page, which keeps the chosen tenant. */
export function PageLink({ to, query, children }: { to: string; query?: Query; children: ReactNode }): ReactNode {
  return <Link to={withQuery(to, { tenant: chosenTenant(), ...query })}>{children}</Link>;
}
