import type { ReactNode } from 'react';
import { PATHS } from '../../api.ts';
import { ACTIONS_TITLE } from '../../components/actions.tsx';
import { DefinitionName } from '../../components/definitions.tsx';
import { Heading, Time, TwoLines } from '../../components/display.tsx';
import { ChoiceFilter, RangeFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { t } from '../../language.ts';
import type { StoredEvent } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { EVENT_TYPES, getLabel } from '../../words.ts';
import { TimelineButton, TimelineDrawer } from './TimelineDrawer.tsx';

export function Events(): ReactNode {
  const filters = useFilters();
  return (
    <>
      <Heading title={t('Events', '事件')} about={t('What has the engine published?', '流程引擎发布了什么？')} />
      <div className="panel">
        <ListTable<StoredEvent>
          path={PATHS.events}
          filters={filters}
          query={filters.pick('serialNo', 'instanceId', 'bizId', 'type', 'startAt', 'endAt')}
          empty={t('No events have been published yet.', '还没有发布过事件。')}
          toolbar={
            <>
              <TextFilter filters={filters} name="serialNo" label={t('Serial number', '单号')} />
              <TextFilter filters={filters} name="instanceId" label={t('Instance id', '实例 ID')} width={120} />
              <TextFilter filters={filters} name="bizId" label={t('Business id', '业务 ID')} width={120} />
              <ChoiceFilter filters={filters} name="type" label={t('Event', '事件类型')} words={EVENT_TYPES} />
              <RangeFilter filters={filters} />
            </>
          }
          columns={[
            [t('Time', '时间'), (event) => <Time at={event.occurredAt} />],
            [t('Event', '事件'), (event) => getLabel(EVENT_TYPES, event.type)],
            [
              t('Approval', '审批单'),
              (event) => (
                <TwoLines below={event.serialNo}>
                  <div className="clip">{event.title ?? `#${event.instanceId}`}</div>
                </TwoLines>
              ),
            ],
            [
              t('Definition', '流程定义'),
              (event) => <DefinitionName id={event.definitionId} tenantId={event.tenantId} />,
            ],
            [
              ACTIONS_TITLE,
              ({ instanceId, tenantId }) => <TimelineButton instanceId={instanceId} tenantId={tenantId} />,
            ],
          ]}
        />
      </div>
      <TimelineDrawer />
    </>
  );
}
