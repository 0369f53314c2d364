// What a job really sent, which a template makes differ from its event.
import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Body } from '../../components/code.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { t } from '../../language.ts';
import type { DeliveryDetail, DeliveryRecord, Job, Page, RunDetail } from '../../types.ts';

const ONCE = { live: false };

export function DeliveryBody({ job: { id, eventId, subscriptionId } }: { job: Job }): ReactNode {
  const records = useApi<Page<DeliveryRecord>>(
    `${PATHS.deliveries}/list`,
    { eventId, subscriptionId, pageSize: 200 },
    ONCE,
  );
  const sent = records.data?.list.find(
    ({ jobId, status, requestUrl }) => jobId === id && (requestUrl || status === 'success'),
  );
  const detail = useApi<DeliveryDetail>(sent !== undefined && `${PATHS.deliveries}/${sent.id}`, {}, ONCE);
  if (!sent) return <Loaded query={records}>{() => t('Nothing has been sent.', '尚未发送任何内容。')}</Loaded>;
  return <Loaded query={detail}>{({ payload }) => <Body value={payload} />}</Loaded>;
}

export function ActionBody({ job }: { job: { id: number } }): ReactNode {
  const none = t('No template has been rendered for this run.', '本次执行没有渲染过请求体模板。');
  return (
    <Loaded query={useApi<RunDetail>(`${PATHS.automations}/runs/${job.id}`, {}, ONCE)}>
      {({ requestBody }) => (requestBody === null ? none : <Body value={requestBody} />)}
    </Loaded>
  );
}
