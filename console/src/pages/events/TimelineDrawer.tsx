import { Empty, Timeline as Line } from 'antd';
import type { ReactNode } from 'react';
import { groupBy } from '../../../../src/base/collections.ts';
import { FormText } from '../../../../src/built-in/form-text.ts';
import { roundName } from '../../../../src/history/actions.ts';
import { useFilters } from '../../address.ts';
import { download, PATHS, useApi } from '../../api.ts';
import { formatTime } from '../../format.ts';
import { locale, t } from '../../language.ts';
import { ActionButton } from '../../parts/actions.tsx';
import { SideDrawer } from '../../parts/dialogs.tsx';
import { Facts, Time } from '../../parts/display.tsx';
import { Loaded } from '../../parts/Loaded.tsx';
import { useCan } from '../../session.ts';
import type { Timeline } from '../../types.ts';
import { EVENT_TYPES, INSTANCE_STATUSES, wordFor } from '../../words.ts';
import { Caused } from './Caused.tsx';
import { type Chapter, chaptersOf, sentenceOf } from './story.ts';

export const TIMELINE_FILTERS = 'timeline.';

const EXPORT_NEEDS = ['workflow:event-delivery:view', 'workflow:notification:view', 'workflow:archive:view'] as const;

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
        EXPORT_NEEDS.every((permission) => can(permission)) && (
          <ActionButton type="default" label={t('Export', '导出')} run={() => save('export')} />
        )
      }
      onClose={filters.clear}
    >
      <Loaded query={query}>
        {(timeline) => (
          <div className="stack">
            <Facts
              items={[
                [t('Status', '状态'), timeline.status && wordFor(INSTANCE_STATUSES, timeline.status)],
                [t('Initiator', '发起人'), timeline.initiatorName ?? timeline.initiatorId],
                [
                  t('Approval sheet', '审批单归档'),
                  timeline.sheets.length > 0 && (
                    <Sheets sheets={timeline.sheets} save={(version) => save('archive', version)} />
                  ),
                ],
              ]}
            />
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
      {[wordFor(INSTANCE_STATUSES, result), formatTime(decidedAt), superseded && t('Superseded', '已被取代')]
        .filter(Boolean)
        .join(' · ')}
      <ActionButton label={t('Download the PDF', '下载 PDF')} run={() => save(version)} />
    </div>
  ));
}

function Rounds({ timeline }: { timeline: Timeline }): ReactNode {
  const form = new FormText(timeline.fieldLabels, locale);
  const rounds = [...groupBy(chaptersOf(timeline), (chapter) => chapter.round)];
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
      {rounds.map(([round, chapters]) => (
        <section key={round}>
          {rounds.length > 1 && <h3>{roundName(round)[locale]}</h3>}
          <Line
            items={chapters.map((chapter) => ({
              color: chapter.entry ? 'blue' : 'gray',
              content: <ChapterLine chapter={chapter} form={form} tenantId={timeline.tenantId} />,
            }))}
          />
        </section>
      ))}
    </>
  );
}

function ChapterLine({
  chapter: { entry, event, at },
  form,
  tenantId,
}: {
  chapter: Chapter;
  form: FormText;
  tenantId: Timeline['tenantId'];
}): ReactNode {
  const shown = (value: unknown): string => form.value(value, true) || '—';
  return (
    <div className="stack" style={{ gap: 4 }}>
      <div className="row">
        {entry ? <b className="wrap">{sentenceOf(entry)}</b> : <span>{wordFor(EVENT_TYPES, event?.type ?? '')}</span>}
        <span className="faint">
          <Time at={at} />
        </span>
      </div>
      {entry?.changes.map(({ field, from, to }) => (
        <div key={field} className="wrap">{`${form.label(field)}: ${shown(from)} → ${shown(to)}`}</div>
      ))}
      {event && <Caused event={event} tenantId={tenantId} />}
    </div>
  );
}
