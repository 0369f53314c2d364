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
            'The bus has no record of sending it. Check that nobody has entered it there by hand.',
            '总线没有发送它的记录。请确认没有人已在对方系统中手工录入。',
          ),
    },
    run: async () =>
      summariseBatch(await call<BatchResult>('POST', `${PATHS.subscriptions}/${subscriptionId}/backfill`, request)),
  };
}
