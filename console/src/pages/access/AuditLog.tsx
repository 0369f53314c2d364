import type { ReactNode } from 'react';
import type { FieldChange } from '../../../../src/access/audit.ts';
import { toText } from '../../../../src/json/raw.ts';
import { PATHS } from '../../api.ts';
import { ACTIONS_TITLE, ActionButton } from '../../components/actions.tsx';
import { Json } from '../../components/code.tsx';
import { useDialog, ViewModal } from '../../components/dialogs.tsx';
import { DetailList, Time } from '../../components/display.tsx';
import { RangeFilter, TextFilter } from '../../components/filters.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { EMPTY_VALUE } from '../../format.ts';
import { t } from '../../language.ts';
import type { AuditEntry } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { getLabel } from '../../words.ts';
import { RESOURCES, VERBS } from './words.ts';

function getChanges({ details }: AuditEntry): FieldChange[] {
  return (details.changes as FieldChange[] | undefined) ?? [];
}

function describeChange(change: FieldChange): string {
  const formatValue = (value: unknown): string => toText(value) || EMPTY_VALUE;
  return 'to' in change
    ? `${formatValue(change.from)} → ${formatValue(change.to)}`
    : t('Changed; its value is not kept', '已修改（不记录内容）');
}

export function AuditLog(): ReactNode {
  const filters = useFilters();
  const [dialog, open] = useDialog();
  const describeAction = ({ action, targetType }: AuditEntry): string =>
    `${getLabel(RESOURCES, targetType)} · ${getLabel(VERBS, action.split('.')[1] ?? '')}`;
  const showDetails = (entry: AuditEntry): void =>
    open((close) => (
      <ViewModal title={describeAction(entry)} onClose={close}>
        <div className="stack">
          <DetailList items={getChanges(entry).map((change) => [change.field, describeChange(change)])} />
          <Json value={entry.details} />
        </div>
      </ViewModal>
    ));
  return (
    <>
      <ListTable<AuditEntry>
        path={PATHS.audit}
        filters={filters}
        query={filters.pick('targetId', 'startAt', 'endAt')}
        empty={t('Nothing has been changed yet.', '还没有操作记录。')}
        toolbar={
          <>
            <TextFilter filters={filters} name="targetId" label={t('Id of the thing changed', '对象 ID')} width={200} />
            <RangeFilter filters={filters} />
          </>
        }
        columns={[
          [t('Time', '时间'), (entry) => <Time at={entry.createdAt} />],
          [t('Who', '操作人'), (entry) => entry.actor],
          [t('Did', '动作'), describeAction],
          [
            t('To', '对象'),
            ({ targetId, details }) => [details.name, targetId && `#${targetId}`].filter(Boolean).join(' '),
          ],
          [
            t('Changed', '变更字段'),
            (entry) => (
              <div className="clip">
                {getChanges(entry)
                  .map(({ field }) => field)
                  .join(', ')}
              </div>
            ),
          ],
          [ACTIONS_TITLE, (entry) => <ActionButton label={t('Details', '详情')} run={() => showDetails(entry)} />],
        ]}
      />
      {dialog}
    </>
  );
}
