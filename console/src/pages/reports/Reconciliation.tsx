import { Button, Empty } from 'antd';
import type { ReactNode } from 'react';
import { sumOf } from '../../../../src/base/collections.ts';
import { toText } from '../../../../src/json/raw.ts';
import { PATHS, useAllRows, useApi } from '../../api.ts';
import { ACTIONS_TITLE, ActionButton } from '../../components/actions.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Time, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, TextFilter } from '../../components/filters.tsx';
import { type Column, ListTable, readPaging } from '../../components/ListTable.tsx';
import { Status, type Tone } from '../../components/statuses.tsx';
import { Tile } from '../../components/Tile.tsx';
import { EMPTY_VALUE, formatCount } from '../../format.ts';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { ReconciliationPage, Subscription } from '../../types.ts';
import { type Filters, useFilters } from '../../url-state.ts';
import { EVENT_TYPES } from '../../words.ts';
import { TimelineButton, TimelineDrawer } from '../events/TimelineDrawer.tsx';
import { BackfillModal } from '../subscriptions/BackfillModal.tsx';
import { backfillAction } from './backfill.ts';
import { ExportButtons, type Period, PeriodFilter, RemovedNote, readPeriod } from './controls.tsx';

type Row = ReconciliationPage['list'][number];
type State = Row['state'];

/** A larger report takes too long to work out again every few seconds. */
const MAX_LIVE_ROWS = 5_000;
const STATES: Record<State, string> = {
  delivered: t('Delivered', '已送达'),
  waiting: t('Waiting', '等待中'),
  unconfirmed: t('Unconfirmed', '结果待确认'),
  failed: t('Failed', '失败'),
  neverSent: t('Never sent', '从未发送'),
};
const TONES: Record<State, Tone> = {
  delivered: 'good',
  waiting: 'busy',
  unconfirmed: 'warn',
  failed: 'bad',
  neverSent: 'bad',
};

export function Reconciliation(): ReactNode {
  const filters = useFilters();
  const subscriptions = useAllRows<Subscription>(useCan()('workflow:event-subscription:view') && PATHS.subscriptions);
  const [id, period] = [filters.number('subscriptionId'), readPeriod(filters, 'thisMonth')];
  const picker = { filters, name: 'subscriptionId', width: 200 };
  const words = Object.fromEntries(subscriptions.map((each) => [each.id, each.name]));
  return (
    <>
      <div className="row">
        {subscriptions.length > 0 ? (
          <ChoiceFilter {...picker} label={t('Subscription', '订阅')} words={words} isSearchable />
        ) : (
          <TextFilter {...picker} label={t('Subscription id', '订阅 ID')} />
        )}
        <PeriodFilter filters={filters} period={period} />
        <TextFilter
          filters={filters}
          name="fields"
          label={t('Form fields, such as amount', '表单字段，如：金额')}
          width={220}
        />
      </div>
      {id ? (
        <Report key={id} filters={filters} period={period} subscription={{ id, name: words[id] ?? String(id) }} />
      ) : (
        <div className="panel">
          <Empty
            image={Empty.PRESENTED_IMAGE_SIMPLE}
            description={t('Choose the subscription that feeds the system.', '请选择向对方系统投递的订阅。')}
          />
        </div>
      )}
    </>
  );
}

interface Props {
  filters: Filters;
  period: Period;
  subscription: Pick<Subscription, 'id' | 'name'>;
}

function Report({ filters, period, subscription }: Props): ReactNode {
  const [dialog, open] = useDialog();
  const query = { subscriptionId: subscription.id, ...period, ...filters.pick('fields', 'state', 'eventType') };
  // The table makes the same request, so this one costs nothing.
  const { data } = useApi<ReconciliationPage>(
    PATHS.reconciliation,
    { ...query, ...readPaging(filters) },
    { live: false },
  );
  const totals = Object.entries(data?.totals ?? {}) as [State, ReconciliationPage['totals'][State]][];
  const fields = Object.keys(data?.list[0]?.fields ?? {});

  return (
    <>
      <RemovedNote until={data?.removedUntil} />
      <div className="tiles">
        {totals.map(([state, { count, sums, notSummed }]) => (
          <Tile
            key={state}
            label={STATES[state]}
            tone={count > 0 ? TONES[state] : 'quiet'}
            figure={
              <Button type="link" className="inherit" title={STATES[state]} onClick={() => filters.set({ state })}>
                {formatCount(count)}
              </Button>
            }
            note={Object.entries(sums).map(([field, sum]) => (
              <div key={field} className="wrap">
                {field} {sum.replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g, ',')}
                {notSummed[field] ? t(` (${notSummed[field]} with no number)`, `（${notSummed[field]} 条无数值）`) : ''}
              </div>
            ))}
          />
        ))}
      </div>
      <div className="panel">
        <ListTable<Row>
          path={PATHS.reconciliation}
          query={query}
          live={data !== undefined && sumOf(totals, ([, { count }]) => count) <= MAX_LIVE_ROWS}
          filters={filters}
          empty={t('No event of this period is for this subscription.', '这段时间没有该订阅的事件。')}
          toolbar={
            <>
              <ChoiceFilter filters={filters} name="state" label={t('State', '状态')} words={STATES} />
              <ChoiceFilter
                filters={filters}
                name="eventType"
                label={t('Event type', '事件类型')}
                words={EVENT_TYPES}
              />
              <span style={{ marginRight: 'auto' }} />
              <ActionButton
                type="default"
                label={t('Send all that were never sent', '补发全部从未发送的')}
                needs="workflow:event-delivery:retry"
                disabledReason={
                  filters.get('eventType')
                    ? t(
                        'This sends events of every type. Clear the event type first.',
                        '此操作会补发所有类型的事件，请先清除事件类型筛选。',
                      )
                    : !data?.totals.neverSent.count && t('There are none.', '没有这样的记录。')
                }
                run={() =>
                  open((close) => <BackfillModal subscription={subscription} period={period} onClose={close} />)
                }
              />
              <ExportButtons path={PATHS.reconciliation} query={query} />
            </>
          }
          columns={[
            [
              t('Approval', '审批单'),
              ({ title, serialNo, instanceId }) => (
                <TwoLines below={serialNo}>
                  <div className="clip">{title ?? instanceId}</div>
                </TwoLines>
              ),
            ],
            ...fields.map(
              (field): Column<Row> => [
                field,
                (row) => <div className="clip">{toText(row.fields[field]) || EMPTY_VALUE}</div>,
              ],
            ),
            [
              t('Occurred', '发生时间'),
              ({ occurredAt, eventType }) => (
                <TwoLines below={EVENT_TYPES[eventType]}>
                  <Time at={occurredAt} />
                </TwoLines>
              ),
            ],
            [
              t('State', '状态'),
              ({ state, imported, arrivedAt }) => (
                <TwoLines below={arrivedAt ? <Time at={arrivedAt} /> : imported && t('Imported', '导入的事件')}>
                  <Status tone={TONES[state]}>{STATES[state]}</Status>
                </TwoLines>
              ),
            ],
            [
              ACTIONS_TITLE,
              (row) => (
                <span className="nowrap">
                  <TimelineButton instanceId={row.instanceId} tenantId={row.tenantId} />
                  {row.state === 'neverSent' && <ActionButton {...backfillAction(subscription.id, row)} />}
                  {row.state !== 'neverSent' && row.state !== 'delivered' && (
                    <ActionButton
                      label={t('Repair', '处理')}
                      needs="workflow:job:view"
                      run={() => filters.set({ job: row.jobId }, { keepPage: true })}
                    />
                  )}
                </span>
              ),
            ],
          ]}
        />
      </div>
      <TimelineDrawer />
      {dialog}
    </>
  );
}
