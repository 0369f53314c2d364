import { call, PATHS } from '../../api.ts';
import type { Action } from '../../components/actions.tsx';
import { summariseBatch } from '../../components/batches.ts';
import { t } from '../../language.ts';
import type { BatchResult, ReconciliationPage } from '../../types.ts';

/** Sends one event that a subscription never had. */
export function backfillAction(subscriptionId: number, row: ReconciliationPage['list'][number]): Action {
  const { eventId, tenantId, occurredAt, imported, title } = row;
  const request = {
    events: [{ eventId, tenantId }],
    startAt: occurredAt,
    endAt: occurredAt,
    includeImported: imported,
  };
  return {
    label: t('Send', '补发'),
    needs: 'workflow:event-delivery:retry',
    danger: imported,
    confirm: {
      title: t(`Send “${title ?? eventId}”?`, `补发“${title ?? eventId}”？`),
      content: imported
        ? t('It was imported, and may have been paid long ago.', '这是导入的事件，可能早已付过款。')
        : t(
            'The bus has no record of sending it. Check that the receiver does not have it: entered by hand, or sent before the bus was restored from a backup.',
            '总线没有发送它的记录。请确认对方系统中还没有它：可能有人手工录入过，或在总线从备份恢复之前已发送过。',
          ),
    },
    run: async () =>
      summariseBatch(await call<BatchResult>('POST', `${PATHS.subscriptions}/${subscriptionId}/backfill`, request)),
  };
}
