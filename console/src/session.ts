// The signed-in caller. The token is stored for this tab only, and is removed from the URL.
import { createContext, useContext } from 'react';
import type { Me, Permission } from './types.ts';

const TOKEN_KEY = `zenith-bus.token ${location.pathname}`;
const FROM_LINK_KEY = `${TOKEN_KEY} from a link`;

export function storedToken(): string | null {
  return sessionStorage.getItem(TOKEN_KEY);
}

export function storeToken(token: string, isFromLink = false): void {
  sessionStorage.setItem(FROM_LINK_KEY, String(isFromLink && !token.startsWith('zbk_')));
  sessionStorage.setItem(TOKEN_KEY, token);
}

/** Removes a parameter from the URL and returns it. It is written as `#name=…` or `#/inbox?name=…`. */
export function takeUrlParam(name: string): string | null {
  const [, route = '', query] = /^#(?:(\/[^?]*)\?)?(.*)$/.exec(location.hash) ?? [];
  const params = new URLSearchParams(query);
  const value = params.get(name);
  if (!value) return null;
  params.delete(name);
  history.replaceState(null, '', location.pathname + (route && `#${route}${params.size > 0 ? `?${params}` : ''}`));
  return value;
}

/** Stores a token that the URL holds. Returns whether there was one. */
export function takeTokenFromLink(): boolean {
  const token = takeUrlParam('token');
  if (token) storeToken(token, true);
  return token !== null;
}

/** True if the caller came by a link with a user's token. Such a person has no API key to type. */
export function isFromUserLink(): boolean {
  return sessionStorage.getItem(FROM_LINK_KEY) === 'true';
}

export function forgetToken(): void {
  sessionStorage.removeItem(TOKEN_KEY);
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
