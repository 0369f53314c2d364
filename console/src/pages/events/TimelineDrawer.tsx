import { Timeline as AntTimeline, Empty } from 'antd';
import type { ReactNode } from 'react';
import { describeBetween, formatRound } from '../../../../src/approvals/actions.ts';
import { FormText } from '../../../../src/approvals/wording/form-text.ts';
import { groupBy } from '../../../../src/base/collections.ts';
import { download, PATHS, useApi } from '../../api.ts';
import { ActionButton } from '../../components/actions.tsx';
import { SideDrawer } from '../../components/dialogs.tsx';
import { DetailList, Time } from '../../components/display.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { formatTime } from '../../format.ts';
import { locale, t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { StoredEvent, Timeline } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { EVENT_TYPES, getLabel, INSTANCE_STATUSES } from '../../words.ts';
import { EventEffects } from './EventEffects.tsx';
import { OpenTasks } from './OpenTasks.tsx';
import { buildTimelineItems, describeEntry, type TimelineItem } from './timeline-items.ts';

const MAX_VALUE_LENGTH = 20_000;

const TIMELINE_FILTERS = 'timeline.';

const EXPORT_PERMISSIONS = [
  'workflow:event-delivery:view',
  'workflow:notification:view',
  'workflow:archive:view',
] as const;

export function TimelineButton({ instanceId, tenantId }: Pick<StoredEvent, 'instanceId' | 'tenantId'>): ReactNode {
  const filters = useFilters(TIMELINE_FILTERS);
  return <ActionButton label={t('Timeline', '时间线')} run={() => filters.set({ instanceId, tenantId })} />;
}

export function TimelineDrawer(): ReactNode {
  const filters = useFilters(TIMELINE_FILTERS);
  const can = useCan();
  const [id, tenantId] = [filters.get('instanceId'), filters.get('tenantId')];
  const path = `${PATHS.instances}/${encodeURIComponent(id ?? '')}`;
  const query = useApi<Timeline>(id !== undefined && `${path}/timeline`, tenantId ? { tenantId } : {});
  if (id === undefined) return null;

  const { data } = query;
  const save = (file: string, version?: number): Promise<void> =>
    download(`${path}/${file}`, { tenantId: data?.tenantId, version });
  return (
    <SideDrawer
      size={760}
      title={[data?.title ?? `#${id}`, data?.serialNo].filter(Boolean).join(' · ')}
      extra={
        data &&
        EXPORT_PERMISSIONS.every((permission) => can(permission)) && (
          <ActionButton type="default" label={t('Export', '导出')} run={() => save('export')} />
        )
      }
      onClose={filters.clear}
    >
      <Loaded query={query}>
        {(timeline) => (
          <div className="stack">
            <DetailList
              items={[
                [t('Status', '状态'), timeline.status && getLabel(INSTANCE_STATUSES, timeline.status)],
                [t('Initiator', '发起人'), timeline.initiatorName ?? timeline.initiatorId],
                [
                  t('Waiting for', '当前处理人'),
                  timeline.openTasks.length > 0 && <OpenTasks tasks={timeline.openTasks} />,
                ],
                [
                  t('Approval sheet', '审批单归档'),
                  timeline.sheets.length > 0 && (
                    <Sheets sheets={timeline.sheets} save={(version) => save('archive', version)} />
                  ),
                ],
              ]}
            />
            <Form timeline={timeline} />
            <Rounds timeline={timeline} />
          </div>
        )}
      </Loaded>
    </SideDrawer>
  );
}

function Sheets({ sheets, save }: { sheets: Timeline['sheets']; save(version: number): Promise<void> }): ReactNode {
  return sheets.toReversed().map(({ version, result, decidedAt, superseded }) => (
    <div key={version} className="row">
      {[getLabel(INSTANCE_STATUSES, result), formatTime(decidedAt), superseded && t('Superseded', '已被取代')]
        .filter(Boolean)
        .join(' · ')}
      <ActionButton label={t('Download the PDF', '下载 PDF')} run={() => save(version)} />
    </div>
  ));
}

function Form({ timeline }: { timeline: Timeline }): ReactNode {
  const form = new FormText(timeline, locale);
  const fields = new Map(Object.entries(timeline.formData ?? {}));
  const items = form.inOrder([...fields.keys()]).map((name): [string, ReactNode] => [
    form.label(name),
    <span key={name} className="wrap" style={{ whiteSpace: 'pre-wrap' }}>
      {form.lines(fields.get(name), name, MAX_VALUE_LENGTH) || '—'}
    </span>,
  ]);
  return (
    items.length > 0 && (
      <section>
        <h3>{t('Form', '表单内容')}</h3>
        <DetailList items={items} />
      </section>
    )
  );
}

function Rounds({ timeline }: { timeline: Timeline }): ReactNode {
  const form = new FormText(timeline, locale);
  const rounds = [...groupBy(buildTimelineItems(timeline), (item) => item.round)];
  if (rounds.length === 0) return <Empty description={t('Nothing is stored of what happened.', '没有留存的记录。')} />;
  return (
    <>
      {timeline.truncated && (
        <p className="faint">
          {t(
            'Only the latest events and deliveries are shown. The export has all.',
            '仅显示最近的事件和投递，完整内容请导出。',
          )}
        </p>
      )}
      {rounds.map(([round, items]) => (
        <section key={round}>
          <h3>{rounds.length > 1 ? formatRound(round)[locale] : t('History', '审批记录')}</h3>
          <AntTimeline
            items={items.map((item) => ({
              color: item.entry ? 'blue' : 'gray',
              content: <TimelineRow item={item} form={form} tenantId={timeline.tenantId} />,
            }))}
          />
        </section>
      ))}
    </>
  );
}

function TimelineRow({
  item: { entry, event, at },
  form,
  tenantId,
}: {
  item: TimelineItem;
  form: FormText;
  tenantId: Timeline['tenantId'];
}): ReactNode {
  const formatValue = (value: unknown, field: string): string => form.line(value, field, MAX_VALUE_LENGTH) || '—';
  return (
    <div className="stack" style={{ gap: 4 }}>
      <div className="row">
        {entry ? (
          <b className="wrap">{describeEntry(entry)}</b>
        ) : (
          <span>{getLabel(EVENT_TYPES, event?.type ?? '')}</span>
        )}
        <span className="faint">
          <Time at={at} />
        </span>
      </div>
      {entry?.changes.map(({ field, from, to }) => (
        <div
          key={field}
          className="wrap"
        >{`${form.label(field)}: ${formatValue(from, field)} → ${formatValue(to, field)}`}</div>
      ))}
      {entry?.between && (
        <div className="faint">
          {describeBetween(formatTime(entry.between.from), formatTime(entry.between.to))[locale]}
        </div>
      )}
      {entry?.formInDoubt && (
        <div className="faint">{t('Which version of the form this was is not known', '无法确定当时的表单版本')}</div>
      )}
      {event && <EventEffects event={event} tenantId={tenantId} />}
    </div>
  );
}
