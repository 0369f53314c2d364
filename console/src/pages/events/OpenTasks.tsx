import type { ReactNode } from 'react';
import { TwoLines } from '../../components/display.tsx';
import { formatTime } from '../../format.ts';
import { t } from '../../language.ts';
import type { Instance } from '../../types.ts';

type OpenTask = Instance['openTasks'][number];

const MAX_CANDIDATES_SHOWN = 3;

/** Who has an approval, at which step and since when. */
export function OpenTasks({ tasks, limit = tasks.length }: { tasks: OpenTask[]; limit?: number }): ReactNode {
  return (
    <>
      {tasks.slice(0, limit).map((task) => (
        <TwoLines key={task.taskId} below={describeWait(task)}>
          <div className="clip">{`${describeHolder(task)} · ${task.nodeName}`}</div>
        </TwoLines>
      ))}
      {tasks.length > limit && <div className="faint">{t('and others', '另有其他待办')}</div>}
    </>
  );
}

function describeHolder({ holderId, holderName, candidateIds }: OpenTask): string {
  if (holderId !== null) return holderName ?? `#${holderId}`;
  if (candidateIds.length === 0) return t('Nobody', '无人处理');
  const shown = candidateIds.slice(0, MAX_CANDIDATES_SHOWN).map((id) => `#${id}`);
  const ids = [...shown, ...(candidateIds.length > shown.length ? ['…'] : [])].join(', ');
  return t(`Unclaimed (${ids})`, `待认领（${ids}）`);
}

function describeWait({ since, dueAt }: OpenTask): string {
  const isOverdue = dueAt !== null && new Date(dueAt) < new Date();
  return [
    t(`Since ${formatTime(since)}`, `自 ${formatTime(since)}`),
    ...(isOverdue ? [t('overdue', '已超期')] : []),
  ].join(' · ');
}
