// Chooses and summarises the event types of a subscription or a bot route.
import type { ReactNode } from 'react';
import { groupBy } from '../../../src/base/collections.ts';
import { t } from '../language.ts';
import type { EventType, Subscription } from '../types.ts';
import { EVENT_TYPES, getLabel, toOptions } from '../words.ts';
import { DefinitionName } from './definitions.tsx';
import { TwoLines } from './display.tsx';
import { CheckboxGroups, type ControlProps } from './inputs.tsx';
import type { Column } from './ListTable.tsx';

const FAMILIES = { instance: t('Instances', '实例'), node: t('Nodes', '节点'), task: t('Tasks', '任务') };

export function EventPicker(control: ControlProps<EventType[]>): ReactNode {
  const groups = groupBy(toOptions(EVENT_TYPES), ({ value }) => getLabel(FAMILIES, value.split('.')[0] ?? ''));
  return <CheckboxGroups {...control} groups={[...groups]} />;
}

function summariseEvents(events: EventType[]): string {
  if (events.length === Object.keys(EVENT_TYPES).length) return t('All events', '全部事件');
  const named = events
    .slice(0, 2)
    .map((type) => EVENT_TYPES[type])
    .join(t(', ', '、'));
  return events.length > 2 ? `${named} +${events.length - 2}` : named;
}

export const LISTENS_TO_COLUMN: Column<Pick<Subscription, 'events' | 'definitionId' | 'tenantId'>> = [
  t('Listens to', '订阅范围'),
  (row) => (
    <TwoLines below={<DefinitionName id={row.definitionId} tenantId={row.tenantId} coversAll />}>
      {summariseEvents(row.events)}
    </TwoLines>
  ),
];
