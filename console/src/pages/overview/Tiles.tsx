import type { ReactNode } from 'react';
import { Tile } from '../../components/Tile.tsx';
import { EMPTY_VALUE, formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import type { RuntimeStatus, SeriesPoint } from '../../types.ts';

export function Tiles({ status, series }: { status: RuntimeStatus; series: SeriesPoint[] | undefined }): ReactNode {
  const sum = (field: 'succeeded' | 'failed'): string =>
    series ? formatCount(series.reduce((total, point) => total + point[field], 0)) : EMPTY_VALUE;
  const { backlog, unreadInFeeds: unread, oldestAgeSec, dead, liveWorkers, slotsInUse } = status;
  const oldest = formatDuration(1000 * (oldestAgeSec ?? 0));
  const waitingNotes = [
    backlog > 0 && t(`The oldest for ${oldest}`, `最久已等待 ${oldest}`),
    unread > 0 && t(`${formatCount(unread)} not pulled yet`, `${formatCount(unread)} 条尚未被拉取`),
  ].filter(Boolean);
  return (
    <div className="tiles">
      <Tile
        label={t('Delivered', '投递成功')}
        figure={sum('succeeded')}
        note={t(`${sum('failed')} attempts failed`, `失败 ${sum('failed')} 次`)}
      />
      <Tile
        label={t('Waiting', '等待中')}
        figure={formatCount(backlog + unread)}
        note={waitingNotes.join(' · ') || t('No backlog', '没有积压')}
      />
      <Tile
        label={t('Needs a person', '待人工处理')}
        figure={formatCount(dead)}
        tone={dead > 0 && 'bad'}
        note={dead ? t('These will not go on by themselves', '不会自动继续') : t('All clear', '一切正常')}
      />
      <Tile
        label={t('Workers', '工作进程')}
        figure={formatCount(liveWorkers)}
        tone={liveWorkers === 0 && 'bad'}
        note={
          liveWorkers
            ? t(`${slotsInUse} running now`, `正在执行 ${slotsInUse} 个作业`)
            : t('Nothing is being sent', '没有进程在发送')
        }
      />
    </div>
  );
}
