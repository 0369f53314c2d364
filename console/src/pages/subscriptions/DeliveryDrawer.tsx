import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import { ACTIONS_TITLE, type Action, ActionButton, RowActions } from '../../components/actions.tsx';
import { SELECT_ROWS, summariseBatch } from '../../components/batches.ts';
import { SideDrawer, useDialog } from '../../components/dialogs.tsx';
import { Time, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, RangeFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { AttemptStatusTag, Cause, formatAttemptNumber, JobStatusCell } from '../../components/statuses.tsx';
import { formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { BatchResult, DeliveryRecord, Job, Page, Subscription } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { ATTEMPT_STATUSES, EVENT_TYPES, JOB_STATUSES } from '../../words.ts';
import { JOB_COLUMNS } from '../jobs/columns.tsx';
import { resendWarning } from '../jobs/words.ts';
import type { DeliveryScope } from './props.ts';
import { RecordModal } from './RecordModal.tsx';
import { ReplayModal } from './ReplayModal.tsx';

export const DELIVERY_FILTERS = 'deliveries.';

const RETRY_PERMISSION = 'workflow:event-delivery:retry';
const THIS_ATTEMPT = t('This attempt', '本次结果');
const CURRENT_JOB = t('Current job', '当前作业');
const QUEUED = t('It is queued to be sent.', '已加入发送队列。');

export function DeliveryDrawer(): ReactNode {
  const filters = useFilters(DELIVERY_FILTERS);
  const can = useCan();
  const [dialog, open] = useDialog();
  const subscriptionId = filters.number('of');
  const listFilters = filters.pick('status', 'jobStatus', 'eventType', 'instanceId', 'startAt', 'endAt');
  const name = useApi<Subscription>(
    subscriptionId !== undefined && `${PATHS.subscriptions}/${subscriptionId}`,
    {},
    { live: false },
  ).data?.name;
  if (!filters.get('of')) return null;

  function rowActions(record: DeliveryRecord): Action[] {
    const resend = (verb: string) => () => call('POST', `${PATHS.deliveries}/${record.id}/${verb}`).then(() => QUEUED);
    const secondCopy = (record.jobStatus === 'success' || record.hasArrived) && {
      title: t('Deliver it again?', '重新投递？'),
      content: t(
        'The receiver already has this event. It will get a second copy, with a new operation key.',
        '接收方已收到过该事件，将再收到一份（使用新的操作键）。',
      ),
    };
    return [
      { label: t('Details', '详情'), run: () => open((close) => <RecordModal id={record.id} onClose={close} />) },
      record.jobStatus === 'retrying' && record.isLatest
        ? {
            label: t('Send now', '立即发送'),
            needs: 'workflow:job:retry',
            run: () => call('POST', `${PATHS.jobs}/${record.jobId}/send-now`).then(() => QUEUED),
          }
        : {
            label: t('Retry', '重试'),
            needs: RETRY_PERMISSION,
            disabledReason: record.whyNoRetry,
            confirm: resendWarning([record]),
            run: resend('retry'),
          },
      {
        label: t('Redeliver', '重新投递'),
        needs: RETRY_PERMISSION,
        disabledReason: record.whyNoReplay,
        confirm: secondCopy || resendWarning([record]),
        run: resend('replay'),
      },
    ];
  }

  const batchRetry = (records: DeliveryRecord[], clear: () => void): ReactNode => (
    <ActionButton
      type="default"
      label={t('Retry selected', '批量重试')}
      disabledReason={records.length === 0 && SELECT_ROWS}
      confirm={resendWarning(records)}
      run={() =>
        call<BatchResult>('POST', `${PATHS.deliveries}/batch-retry`, { ids: records.map(({ id }) => id) })
          .then(summariseBatch)
          .finally(clear)
      }
    />
  );

  return (
    <SideDrawer
      size={1180}
      title={[t('Deliveries', '投递记录'), name].filter(Boolean).join(' · ')}
      onClose={filters.clear}
      extra={
        <ActionButton
          type="default"
          label={t('Replay by filter', '按筛选重放')}
          needs={RETRY_PERMISSION}
          run={() =>
            open((close) => <ReplayModal subscriptionId={subscriptionId} listFilters={listFilters} onClose={close} />)
          }
        />
      }
    >
      <p className="faint" style={{ marginTop: 0 }}>
        {t(
          'Each row is one attempt. “This attempt” never changes; “Current job” is where that delivery stands now.',
          '每行是一次投递尝试。“本次结果”是当时的事实，不会改变；“当前作业”是这次投递现在的状态。',
        )}
      </p>
      <ListTable<DeliveryRecord>
        path={`${PATHS.deliveries}/list`}
        filters={filters}
        query={{ subscriptionId, ...listFilters }}
        empty={t('No attempt has been made yet.', '还没有投递记录。')}
        batch={can(RETRY_PERMISSION) && batchRetry}
        toolbar={
          <>
            <ChoiceFilter filters={filters} name="status" label={THIS_ATTEMPT} words={ATTEMPT_STATUSES} width={140} />
            <ChoiceFilter filters={filters} name="jobStatus" label={CURRENT_JOB} words={JOB_STATUSES} width={150} />
            <ChoiceFilter filters={filters} name="eventType" label={t('Event', '事件类型')} words={EVENT_TYPES} />
            <TextFilter filters={filters} name="instanceId" label={t('Instance id', '实例 ID')} width={120} />
            <RangeFilter filters={filters} />
          </>
        }
        columns={[
          [
            t('Time', '时间'),
            (record) => (
              <TwoLines below={formatAttemptNumber(record)}>
                <Time at={record.startedAt} />
              </TwoLines>
            ),
          ],
          !subscriptionId && [t('Subscription', '订阅'), (record) => record.subscriptionName],
          JOB_COLUMNS.event,
          [
            THIS_ATTEMPT,
            (record) => (
              <TwoLines
                below={
                  record.errorCode ? <Cause of={record} /> : record.responseStatus && `HTTP ${record.responseStatus}`
                }
              >
                <AttemptStatusTag status={record.status} />
              </TwoLines>
            ),
          ],
          [t('Took', '耗时'), (record) => <span className="nowrap">{formatDuration(record.durationMs)}</span>],
          [CURRENT_JOB, (record) => <JobStatusCell job={{ ...record, status: record.jobStatus }} />],
          [ACTIONS_TITLE, (record) => <RowActions actions={rowActions(record)} />],
        ]}
      />
      <UnattemptedDeliveries subscriptionId={subscriptionId} listFilters={listFilters} />
      {dialog}
    </SideDrawer>
  );
}

const UNATTEMPTED_PATH = `${PATHS.deliveries}/unattempted`;

/** Lists the deliveries that have had no attempt, and so have no record. */
function UnattemptedDeliveries({ subscriptionId, listFilters }: DeliveryScope): ReactNode {
  const filters = useFilters('deliveries.unattempted.');
  const { status, startAt, endAt, ...jobFilters } = listFilters;
  const query = { subscriptionId, ...jobFilters };
  const total = useApi<Page<Job>>(!(status ?? startAt ?? endAt) && UNATTEMPTED_PATH, { ...query, pageSize: 1 }).data
    ?.total;
  if (!total) return null;
  const title = t(`Not attempted yet: ${formatCount(total)}`, `尚未尝试的投递：${formatCount(total)} 条`);
  return (
    <section aria-label={title} style={{ marginTop: 16 }}>
      <h2>{title}</h2>
      <ListTable<Job>
        path={UNATTEMPTED_PATH}
        filters={filters}
        query={query}
        empty={t('None is left.', '已全部开始投递。')}
        columns={[
          JOB_COLUMNS.id,
          !subscriptionId && [t('Subscription', '订阅'), (job) => job.targetName],
          JOB_COLUMNS.event,
          JOB_COLUMNS.status,
          JOB_COLUMNS.created,
        ]}
      />
    </section>
  );
}
