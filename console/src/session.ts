// Who is signed in. The token is kept for this tab only, and never stays in the address bar.
import { createContext, useContext } from 'react';
import type { Me, Permission } from './types.ts';

const TOKEN = `zenith-bus.token ${location.pathname}`;

export function storedToken(): string | null {
  return sessionStorage.getItem(TOKEN);
}

export function storeToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

/** Takes a token that was handed over as `#token=…`, and says whether there was one. */
export function takeTokenFromLink(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return false;
  storeToken(token);
  history.replaceState(null, '', location.pathname);
  return true;
}

export function signOut(): void {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

export const SessionContext = createContext<Me | undefined>(undefined);

export function useMe(): Me {
  const me = useContext(SessionContext);
  if (!me) throw new Error('Nobody is signed in');
  return me;
}

export function useCan(): (permission: Permission) => boolean {
  const { permissions } = useMe();
  return (permission) => permissions.includes('*') || permissions.includes(permission);
}
