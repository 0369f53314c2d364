import type { ReactNode } from 'react';
import { PATHS, useApi } from '../../api.ts';
import { Body, Code, Copyable } from '../../components/code.tsx';
import { ViewModal } from '../../components/dialogs.tsx';
import { DetailList, Time } from '../../components/display.tsx';
import { Loaded } from '../../components/Loaded.tsx';
import { AttemptStatusTag, Cause } from '../../components/statuses.tsx';
import { t } from '../../language.ts';
import type { DeliveryDetail } from '../../types.ts';

export function RecordModal({ id, onClose }: { id: number; onClose(): void }): ReactNode {
  const query = useApi<DeliveryDetail>(`${PATHS.deliveries}/${id}`, {}, { live: false });
  return (
    <ViewModal width={760} style={{ top: 32 }} title={t('Delivery record', '投递详情')} onClose={onClose}>
      <Loaded query={query}>
        {(record) => (
          <div className="stack">
            <DetailList
              items={[
                [t('This attempt', '本次结果'), <AttemptStatusTag key="status" status={record.status} />],
                [t('Cause', '原因'), record.errorCode && <Cause of={record} />],
                [t('Technical detail', '技术细节'), record.errorMessage],
                [t('Time', '时间'), <Time key="time" at={record.startedAt} />],
                [t('Event id', '事件 ID'), <Copyable key="event">{record.eventId}</Copyable>],
                [t('Operation key', '操作键'), <Copyable key="key">{record.operationKey}</Copyable>],
              ]}
            />
            <b>{t('Response', '响应')}</b>
            <Code>
              {record.responseStatus
                ? `HTTP ${record.responseStatus}\n\n${record.responseBody ?? ''}`.trim()
                : t('No answer', '没有响应')}
            </Code>
            <b>{t('Request', '请求')}</b>
            {record.requestUrl && (
              <Code>
                {[
                  `POST ${record.requestUrl}`,
                  ...Object.entries(record.requestHeaders ?? {}).map((header) => header.join(': ')),
                ].join('\n')}
              </Code>
            )}
            <Body value={record.payload} />
          </div>
        )}
      </Loaded>
    </ViewModal>
  );
}
