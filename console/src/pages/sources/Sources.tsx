import type { ReactNode } from 'react';
import { call, PATHS, useApi } from '../../api.ts';
import {
  ACTIONS_TITLE,
  type Action,
  ActionButton,
  CreateButton,
  deleteAction,
  RowActions,
} from '../../components/actions.tsx';
import { labelTypes } from '../../components/connectors.tsx';
import { useDialog } from '../../components/dialogs.tsx';
import { Heading, RowName, Time, TwoLines } from '../../components/display.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { openLabel } from '../../components/saving.tsx';
import { OnOff, Status } from '../../components/statuses.tsx';
import { OwnUrl } from '../../components/TypeFields.tsx';
import { EMPTY_VALUE, formatCount, formatDuration } from '../../format.ts';
import { t } from '../../language.ts';
import { useCan } from '../../session.ts';
import type { Source, SourceType } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { getLabel } from '../../words.ts';
import { ProblemsModal, TestModal } from './modals.tsx';
import { SourceForm } from './SourceForm.tsx';

const needs = 'workflow:source:edit';
const IMPORT_STATES = {
  running: t('Importing', '导入中'),
  stopped: t('Stopped', '已停止'),
  finished: t('Finished', '已完成'),
};

export function Sources(): ReactNode {
  const [filters, can, [dialog, open]] = [useFilters(), useCan(), useDialog()];
  const types = useApi<SourceType[]>(PATHS.sourceTypes, {}, { live: false }).data;
  const edit = (source?: Source): void =>
    open((close) => <SourceForm source={source} types={types ?? []} onClose={close} />);
  const rowActions = (row: Source): Action[] => [
    { label: openLabel(can(needs)), run: () => edit(row) },
    { label: t('Test', '测试'), needs, run: () => open((close) => <TestModal source={row} onClose={close} />) },
    deleteAction(
      needs,
      row.name,
      t('Its approvals stay, but their cards lose their buttons.', '它的审批单会保留，但卡片上不再有按钮。'),
      () => call('DELETE', `${PATHS.sources}/${row.id}`),
    ),
  ];

  function showHealth(row: Source): ReactNode {
    const { state, lastError, problems } = row.health;
    if (state !== 'failing') return <OnOff on={state === 'ok'} />;
    return (
      <TwoLines below={lastError}>
        <Status tone="bad">{t('Failing', '异常')}</Status>
        {problems > 0 && (
          <ActionButton
            label={t(`${problems} held back`, `${problems} 个实例待发布`)}
            run={() => open((close) => <ProblemsModal source={row} onClose={close} />)}
          />
        )}
      </TwoLines>
    );
  }

  return (
    <>
      <Heading
        title={t('Sources', '事件源')}
        about={t(
          'The workflow engines that the bus hears and asks, with no code.',
          '无需写代码即可接入总线的流程引擎。',
        )}
      >
        {types && (
          <CreateButton type="primary" label={t('New source', '新建事件源')} needs={needs} run={() => edit()} />
        )}
      </Heading>
      <div className="panel">
        <ListTable<Source>
          path={PATHS.sources}
          filters={filters}
          empty={t(
            "No sources yet. First make an HTTP connector with your engine's address.",
            '还没有事件源。请先用引擎的地址新建一个 HTTP 连接器。',
          )}
          columns={[
            [
              t('Name', '名称'),
              (row) => <RowName name={row.name} below={getLabel(labelTypes(types ?? []), row.type)} />,
            ],
            [t('Status', '状态'), showHealth],
            [t('Events come by', '事件来源'), showWay],
            [t('Last heard', '最近一次收到'), ({ health }) => <Time at={health.heardAt} />],
            [t('Import', '导入'), showImport],
            [ACTIONS_TITLE, (row) => <RowActions actions={rowActions(row)} />],
          ]}
        />
      </div>
      {dialog}
    </>
  );
}

function showWay({ eventsUrl, health: { behindSec } }: Source): ReactNode {
  if (eventsUrl) return <OwnUrl url={eventsUrl} />;
  const behind = behindSec !== null && formatDuration(Math.round(behindSec) * 1000);
  return <TwoLines below={behind && t(`${behind} behind`, `落后 ${behind}`)}>{t('Polling', '轮询')}</TwoLines>;
}

function showImport({ health: { import: progress } }: Source): ReactNode {
  if (!progress) return EMPTY_VALUE;
  const counts = [progress.done, progress.total].flatMap((count) => (count === null ? [] : formatCount(count)));
  return <TwoLines below={counts.join(' / ')}>{IMPORT_STATES[progress.state]}</TwoLines>;
}
