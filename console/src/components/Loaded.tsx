import type { UseQueryResult } from '@tanstack/react-query';
import { Alert, Button, Skeleton } from 'antd';
import type { ReactNode } from 'react';
import { t } from '../language.ts';

export function LoadError({ query }: { query: UseQueryResult }): ReactNode {
  if (!query.error) return null;
  const retryButton = (
    <Button size="small" onClick={() => query.refetch()}>
      {t('Try again', '重试')}
    </Button>
  );
  return <Alert type="error" showIcon title={query.error.message} action={retryButton} />;
}

/** Renders a query's data once it has loaded. If a refresh fails, the last data stays on screen under the error. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children(data: Data): ReactNode;
}): ReactNode {
  if (query.data === undefined) return query.error ? <LoadError query={query} /> : <Skeleton active title={false} />;
  return (
    <>
      <LoadError query={query} />
      {children(query.data)}
    </>
  );
}
