// The dialog for replay by filter and for backfill. It first counts in a dry run, and then sends a page at a time.
import { Alert, Progress } from 'antd';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { call } from '../../api.ts';
import { summariseSkipped } from '../../components/batches.ts';
import { FormModal } from '../../components/forms.tsx';
import { formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import type { BatchResult, PagedResult } from '../../types.ts';

/** The rate at which the server schedules a bulk send. */
const SENDS_PER_SECOND = 20;

/** `waiting` counts the jobs that were already waiting. They are not in `count`. */
type Totals = BatchResult & { waiting: number };

interface Props {
  title: string;
  path: string;
  /** Builds the request's filter from the form's values. */
  buildRequest(values: object): object;
  initial?: object;
  onClose(): void;
  children: ReactNode;
}

function describeLeftOut({ waiting, skipped }: Totals): string {
  const skippedNote = summariseSkipped(skipped);
  const waitingNote = t(
    `${waiting} are already waiting, and go at their own time. A replay does not hurry them; “Send now” does.`,
    `${waiting} 条已在排队，会按原定时间发送。重放不会让它们提前，如需提前请使用“立即发送”。`,
  );
  return [waiting > 0 && waitingNote, skippedNote && t(`Left out: ${skippedNote}.`, `不包含：${skippedNote}。`)]
    .filter(Boolean)
    .join(' ');
}

export function BulkSendModal({ title, path, buildRequest, initial, onClose, children }: Props): ReactNode {
  // A preview is valid only for the filter that it counted, and the form can be edited during the count.
  const [edits, setEdits] = useState(0);
  const [counted, setCounted] = useState<Totals & { edits: number }>();
  const preview = counted?.edits === edits ? counted : undefined;
  const [queued, setQueued] = useState<Totals & { finished: boolean }>();
  const closed = useRef(false);
  useEffect(
    () => () => {
      closed.current = true;
    },
    [],
  );

  async function requestAllPages(filter: object, onProgress?: (soFar: Totals) => void): Promise<Totals> {
    const totals: Totals = { count: 0, waiting: 0, skipped: {} };
    let cursor: string | null = null;
    do {
      const page: PagedResult & { waiting?: number } = await call('POST', path, { ...filter, cursor });
      totals.count += page.count - (page.waiting ?? 0);
      totals.waiting += page.waiting ?? 0;
      for (const [reason, count] of Object.entries(page.skipped)) {
        totals.skipped[reason] = (totals.skipped[reason] ?? 0) + count;
      }
      onProgress?.(totals);
      cursor = page.cursor;
    } while (cursor && !closed.current);
    return totals;
  }

  async function submit(values: object): Promise<void> {
    const filter = buildRequest(values);
    if (!preview?.count || queued) {
      setQueued(undefined);
      setCounted(undefined);
      setCounted({ ...(await requestAllPages({ ...filter, dryRun: true })), edits });
      return;
    }
    // Set this before sending, so that after a failure the button previews again instead of repeating what may have
    // been sent.
    setQueued({ count: 0, waiting: 0, skipped: {}, finished: false });
    setQueued({
      ...(await requestAllPages(filter, (soFar) => setQueued({ ...soFar, finished: false }))),
      finished: true,
    });
  }

  const count = formatCount(preview?.count ?? 0);
  const duration = formatDuration((1000 * (preview?.count ?? 0)) / SENDS_PER_SECOND);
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
              ? t(`${count} would be sent, over about ${duration}.`, `将发送 ${count} 条，约需 ${duration}。`)
              : t('Nothing would be sent.', '没有需要发送的内容。')
          }
          description={describeLeftOut(preview)}
        />
      )}
      {preview && queued && (
        <div role="status">
          <Progress aria-label={title} percent={Math.floor((100 * queued.count) / preview.count)} />
          {queued.count === 0
            ? t('Nothing has been queued.', '没有加入队列的内容。')
            : t(
                `${formatCount(queued.count)} queued. They go out at ${SENDS_PER_SECOND} a second.`,
                `已加入队列 ${formatCount(queued.count)} 条，将以每秒 ${SENDS_PER_SECOND} 条的速度发出。`,
              )}
          <div className="faint">{describeLeftOut(queued)}</div>
        </div>
      )}
    </FormModal>
  );
}
