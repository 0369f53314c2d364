// What a source's engine answers: to a test, to a preview, and of the instances that cannot be published.
import { useQuery } from '@tanstack/react-query';
import { Alert, Skeleton, Table } from 'antd';
import type { ReactNode } from 'react';
import { stringifyExact, toText } from '../../../../src/json/raw.ts';
import { call, PATHS } from '../../api.ts';
import { ViewModal } from '../../components/dialogs.tsx';
import { Time, TwoLines } from '../../components/display.tsx';
import { ListTable } from '../../components/ListTable.tsx';
import { Status } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import type { Source, SourcePreview, SourceProblem, SourceTest } from '../../types.ts';
import { useFilters } from '../../url-state.ts';
import { getLabel } from '../../words.ts';

interface Props {
  source: Source;
  onClose(): void;
}

const CHECKS = {
  connection: t('Reaching the engine', '连接引擎'),
  reading: t('Reading approvals', '读取审批单'),
  subscription: t('Its subscription to the bus', '指向总线的事件订阅'),
  decisions: t('Deciding from a card', '在卡片上审批'),
  definitions: t('Reading definitions', '读取流程定义'),
  history: t('Its history level', '历史级别'),
  users: t('Reading users and groups', '读取用户和组'),
  clock: t('Its clock', '时钟'),
  mappings: t('The mapped definitions', '已映射的流程定义'),
};

/** Posts once, when it is shown. */
function Answer<Data>({
  path,
  body,
  children,
}: {
  path: string;
  body?: object;
  children(data: Data): ReactNode;
}): ReactNode {
  const { data, error } = useQuery({
    queryKey: ['answer', path],
    queryFn: () => call<Data>('POST', path, body),
    gcTime: 0,
    staleTime: Infinity,
    retry: false,
  });
  if (error) return <Alert className="wrap" type="error" showIcon title={error.message} />;
  return data ? children(data) : <Skeleton active />;
}

export function TestModal({ source, onClose }: Props): ReactNode {
  return (
    <ViewModal title={t(`Test of “${source.name}”`, `测试“${source.name}”`)} onClose={onClose}>
      <Answer<SourceTest> path={`${PATHS.sources}/${source.id}/test`}>
        {({ checks }) => (
          <div className="stack" style={{ gap: 8 }}>
            {checks.map(({ name, ok, problem }) => (
              <Alert
                key={name}
                className="wrap"
                type={ok ? 'success' : 'error'}
                showIcon
                title={getLabel(CHECKS, name)}
                description={problem}
              />
            ))}
          </div>
        )}
      </Answer>
    </ViewModal>
  );
}

export function PreviewModal({ source, config, onClose }: Props & { config: object }): ReactNode {
  const shown = ({ instance }: SourcePreview, field: string): string => toText(instance?.[field] ?? '');
  const columns = [
    {
      title: t('Title', '标题'),
      render: (row: SourcePreview) => (
        <TwoLines below={toText(row.definitionId ?? row.instanceId)}>
          {row.instance ? shown(row, 'title') : t('Not published', '不发布')}
        </TwoLines>
      ),
    },
    {
      title: t('Initiator', '发起人'),
      render: (row: SourcePreview) => shown(row, 'initiatorName') || shown(row, 'initiatorId'),
    },
    {
      title: t('Status', '状态'),
      render: (row: SourcePreview) =>
        row.problem ? (
          <span className="bad wrap">{row.problem}</span>
        ) : (
          row.instance && <Status tone="quiet">{shown(row, 'status')}</Status>
        ),
    },
    {
      title: t('Form', '表单'),
      render: ({ instance }: SourcePreview) =>
        instance && <span className="mono wrap">{stringifyExact(instance.formData ?? {}).slice(0, 300)}</span>,
    },
  ];
  return (
    <ViewModal
      title={t('Its latest instances, as they would be published', '最近的实例发布后的样子')}
      width={960}
      onClose={onClose}
    >
      <Answer<SourcePreview[]> path={`${PATHS.sources}/${source.id}/preview`} body={{ config }}>
        {(rows) => <Table size="small" rowKey="instanceId" pagination={false} columns={columns} dataSource={rows} />}
      </Answer>
    </ViewModal>
  );
}

export function ProblemsModal({ source, onClose }: Props): ReactNode {
  return (
    <ViewModal title={t('Instances that cannot be published yet', '暂时无法发布的实例')} width={860} onClose={onClose}>
      <ListTable<SourceProblem>
        path={`${PATHS.sources}/${source.id}/problems`}
        filters={useFilters('problems')}
        empty={t('None is left.', '已全部发布。')}
        columns={[
          [t('Instance', '实例'), ({ instanceId }) => <span className="mono">{instanceId}</span>],
          [t('Why', '原因'), ({ message }) => <span className="wrap">{message}</span>],
          [t('Next try', '下次尝试'), ({ dueAt }) => <Time at={dueAt} />],
        ]}
      />
    </ViewModal>
  );
}
