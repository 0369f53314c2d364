// After a user's action: shows its result, and reloads the screen's data.
import { useQueryClient } from '@tanstack/react-query';
import { App } from 'antd';
import { useSyncExternalStore } from 'react';

/** A plain string is a success message. */
export type Notice = string | { warning: string };

export function useNotice(): (notice: Notice) => void {
  const { message } = App.useApp();
  return (notice) => void (typeof notice === 'string' ? message.success(notice) : message.warning(notice.warning, 8));
}

const refreshes = { count: 0, listeners: new Set<() => void>() };

export function useRefresh(): () => Promise<void> {
  const queries = useQueryClient();
  return async () => {
    await queries.invalidateQueries();
    refreshes.count += 1;
    for (const listener of refreshes.listeners) listener();
  };
}

function subscribe(listener: () => void): () => void {
  refreshes.listeners.add(listener);
  return () => refreshes.listeners.delete(listener);
}

/** Counts the refreshes that the user's own actions caused. Timed refreshes are not counted. */
export function useRefreshCount(): number {
  return useSyncExternalStore(subscribe, () => refreshes.count);
}
