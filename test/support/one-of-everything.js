// One row of each kind in a tenant, and for each route the request that would reach it.
import { receiver } from './bus.js';
import { CONNECTORS, JOBS, SOURCES, taskEvent } from './client.js';

/** Stands in every name and id that the tenant's rows hold, so that a leak is easy to find. */
export const MARK = 'OWNED';

export async function createOneOfEverything(api, user) {
  const server = await receiver(() => 500);
  const connect = (code) => api.post(CONNECTORS, { name: MARK, code, type: 'http', config: { baseUrl: server.url } });
  const connector = await connect(MARK);
  const subscription = await api.subscribe(`/${MARK}`, { name: MARK, connectorId: connector.id });
  const source = {
    name: MARK,
    type: 'zenithAdmin',
    connectorId: (await connect('engine')).id,
    credentials: { webhookSecret: 'webhook-secret-for-tests' },
  };
  const { id: sourceId } = await api.post(SOURCES, source);
  const key = await api.post('/api/access/keys', { name: MARK, permissions: ['*'] });
  const bot = await api.post(CONNECTORS, {
    name: MARK,
    code: 'bot',
    type: 'slack',
    credentials: { webhookUrl: server.url },
  });
  const botRoute = await api.post('/api/workflows/bot-routes', {
    name: MARK,
    connectorId: bot.id,
    events: ['node.left'],
  });
  await api.put(`/api/workflows/definitions/${MARK}`, { name: MARK, settings: { print: { autoArchive: true } } });
  await api.put(`/api/workflows/recipients/${MARK}`, { name: MARK });
  await api.put(`/api/workflows/sms-templates/${MARK}`, { providerTemplate: MARK });
  const wording = { kind: 'urge', locale: 'en', title: MARK };
  const template = await api.post('/api/workflows/notification-templates', wording);
  const alert = await api.post('/api/workflows/alerts', { name: MARK, connectorId: bot.id, enabled: false });
  const rule = { name: MARK, definitionId: MARK, trigger: 'approved', actions: [{ type: 'sendMessage', title: MARK }] };
  const automation = await api.post('/api/workflows/automations', rule);
  const instance = { title: MARK, status: 'approved', initiatorId: MARK };
  await api.publish({ type: 'instance.approved', instanceId: MARK, definitionId: MARK, instance });
  await api.untilIdle();
  const [[notification], [card]] = [await user.list('/api/me/notifications'), await user.list('/api/me/cards')];
  await api.publish(taskEvent({ eventId: MARK, instanceId: MARK, definitionId: MARK }));
  const [record] = await api.untilRecords({ jobStatus: 'dead' });

  const { tenantId } = api;
  const [{ target, deadReason, errorCode, lastAt }] = await api.get(`${JOBS}/failure-clusters`);
  const cluster = { target, deadReason, errorCode, lastAt, tenantId, dryRun: true };
  return {
    /** By the path segment before the parameter. */
    ids: {
      sources: sourceId,
      keys: key.id,
      events: MARK,
      definitions: MARK,
      jobs: record.jobId,
      connectors: connector.id,
      'event-subscriptions': subscription.id,
      deliveries: record.id,
      'bot-routes': botRoute.id,
      automations: automation.id,
      runs: (await api.list('/api/workflows/automations/runs'))[0].id,
      alerts: alert.id,
      recipients: MARK,
      'sms-templates': MARK,
      'notification-templates': template.id,
      instances: MARK,
      notifications: notification.id,
      cards: card.id,
    },
    /** By the end of the path. Each names the tenant or its rows. */
    bodies: {
      '/keys': { name: 'n', permissions: ['*'], tenantId },
      '/events': taskEvent({ tenantId }),
      '/definitions/{id}': { name: 'n', tenantId },
      '/jobs/batch-retry': { ids: [record.jobId] },
      '/batch-send-now': { ids: [record.jobId] },
      '/batch-cancel': { ids: [record.jobId] },
      '/batch-resolve': { ids: [record.jobId], note: 'n' },
      '/failure-clusters/retry': cluster,
      '/failure-clusters/cancel': cluster,
      '/failure-clusters/ask': cluster,
      '/failure-clusters/resolve': { ...cluster, note: 'n' },
      '/resolve': { note: 'n' },
      '/connectors': { name: 'n', code: 'n', type: 'http', config: { baseUrl: server.url }, tenantId },
      '/sources': { ...source, tenantId },
      '/sources/{id}/preview': {},
      '/event-subscriptions': { name: 'n', events: ['task.approved'], url: server.url, tenantId },
      '/notification-templates/preview': { ...wording, title: 'n' },
      '/preview': { events: ['task.approved'], tenantId },
      '/bot-routes': { name: 'n', connectorId: bot.id, events: ['node.left'], tenantId },
      '/recipients': [{ userId: MARK, tenantId }],
      '/recipients/{userId}': { tenantId },
      '/erase': { dryRun: true, tenantId },
      '/sms-templates/{id}': { tenantId },
      '/notification-templates': { ...wording, kind: 'cc', tenantId },
      '/import': 'userId,name\n1,n',
      '/reject': { comment: 'no' },
      '/automations': { ...rule, tenantId },
      '/alerts': { name: 'n', connectorId: bot.id, tenantId },
      '/backfill': { startAt: '2020-01-01', endAt: '2020-01-02' },
      '/toggle': { enabled: false },
      '/deliveries/batch-retry': { ids: [record.id] },
      '/deliveries/replay': { includeUnconfirmed: true, tenantId },
    },
  };
}
