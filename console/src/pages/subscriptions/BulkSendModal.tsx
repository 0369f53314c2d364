// A bulk send that is counted first, and then goes a page at a time: replay by filter, and backfill.
import { Alert, Progress } from 'antd';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { call } from '../../api.ts';
import { formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import { skippedSummary } from '../../parts/batches.ts';
import { FormModal } from '../../parts/forms.tsx';
import type { Range } from '../../parts/RangePicker.tsx';
import type { BatchResult, PagedResult } from '../../types.ts';

/** The pace that the server gives to a bulk send. */
const SENDS_PER_SECOND = 20;

interface Props {
  title: string;
  path: string;
  /** Sent with the form's values. */
  fixed?: object;
  initial?: object;
  onClose(): void;
  children: ReactNode;
}

export function BulkSendModal({ title, path, fixed, initial, onClose, children }: Props): ReactNode {
  // A preview holds only for the filter that it was asked for, which can be edited while it is being counted.
  const [edits, setEdits] = useState(0);
  const [counted, setCounted] = useState<BatchResult & { edits: number }>();
  const preview = counted?.edits === edits ? counted : undefined;
  const [queued, setQueued] = useState<{ count: number; finished: boolean }>();
  const closed = useRef(false);
  useEffect(
    () => () => {
      closed.current = true;
    },
    [],
  );

  async function walk(filter: object, onProgress?: (count: number) => void): Promise<BatchResult> {
    const sum: BatchResult = { count: 0, skipped: {} };
    let cursor: string | null = null;
    do {
      const page: PagedResult = await call('POST', path, { ...filter, cursor });
      sum.count += page.count;
      for (const [reason, count] of Object.entries(page.skipped)) {
        sum.skipped[reason] = (sum.skipped[reason] ?? 0) + count;
      }
      onProgress?.(sum.count);
      cursor = page.cursor;
    } while (cursor && !closed.current);
    return sum;
  }

  async function submit({ range, ...values }: { range?: Range }): Promise<void> {
    const filter = { ...fixed, ...values, ...range };
    if (!preview?.count || queued) {
      setQueued(undefined);
      setCounted(undefined);
      setCounted({ ...(await walk({ ...filter, dryRun: true })), edits });
      return;
    }
    const { count } = await walk(filter, (soFar) => setQueued({ count: soFar, finished: false }));
    setQueued({ count, finished: true });
  }

  const count = formatCount(preview?.count ?? 0);
  const left = skippedSummary(preview?.skipped ?? {});
  const pace = formatDuration((1000 * (preview?.count ?? 0)) / SENDS_PER_SECOND);
  return (
    <FormModal
      stayOpen
      title={title}
      initial={initial}
      submit={submit}
      onChange={() => setEdits(edits + 1)}
      onClose={onClose}
      submitLabel={preview?.count && !queued ? t(`Send ${count}`, `发送 ${count} 条`) : t('Preview', '预览')}
    >
      {children}
      {preview && !queued && (
        <Alert
          type="info"
          showIcon
          title={
            preview.count
              ? t(`${count} would be sent, over about ${pace}.`, `将发送 ${count} 条，约需 ${pace}。`)
              : t('Nothing would be sent.', '没有需要发送的内容。')
          }
          description={left && t(`Left out: ${left}.`, `不包含：${left}。`)}
        />
      )}
      {preview && queued && (
        <div role="status">
          <Progress
            aria-label={title}
            percent={queued.finished ? 100 : Math.floor((100 * queued.count) / preview.count)}
          />
          {t(
            `${formatCount(queued.count)} queued. They go out at ${SENDS_PER_SECOND} a second.`,
            `已加入队列 ${formatCount(queued.count)} 条，将以每秒 ${SENDS_PER_SECOND} 条的速度发出。`,
          )}
        </div>
      )}
    </FormModal>
  );
}
