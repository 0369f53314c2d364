import { useQueryClient } from '@tanstack/react-query';
import { Skeleton } from 'antd';
import { type ReactNode, Suspense, use } from 'react';
import type { InboxTab } from '../../../../inbox/inbox.js';
import { locale, t } from '../../language.ts';
import { storedToken } from '../../session.ts';
import { useFilters } from '../../url-state.ts';

/** The script that portals load, and not a copy of it. */
let script: Promise<unknown> | undefined;

export function Inbox(): ReactNode {
  return (
    <>
      <h1>{t('Inbox', '我的消息')}</h1>
      <Suspense fallback={<Skeleton active title={false} />}>
        <InboxElement />
      </Suspense>
    </>
  );
}

function InboxElement(): ReactNode {
  const [filters, queries] = [useFilters(), useQueryClient()];
  script ??= import(/* @vite-ignore */ new URL('inbox.js', location.href).href);
  use(script);
  return (
    <zenith-inbox
      inline
      session
      url="."
      lang={locale}
      getToken={storedToken}
      tab={(filters.get('tab') ?? 'cards') as InboxTab}
      page={filters.number('page') ?? 1}
      // A page past the end is left at once, so Back must not return to it.
      onviewchange={({ detail }) =>
        filters.set({ ...detail }, { replace: detail.tab === (filters.get('tab') ?? 'cards') })
      }
      onlocalechange={() => queries.invalidateQueries()}
      onsignedout={() => queries.invalidateQueries({ queryKey: ['me'] })}
    />
  );
}
