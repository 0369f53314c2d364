// Fills a bus with secrets of every kind and jobs in every state, and reads all of that back.
import { createHash } from 'node:crypto';
import { approval } from './approval.js';
import { CONNECTORS, DELIVERIES, EVENTS, JOBS, SUBSCRIPTIONS, taskEvent } from './client.js';

const ANSWERS = {
  success: 200,
  unconfirmed: 500,
  exhausted: 400,
  retrying: { status: 400, headers: { 'Retry-After': '20000' } },
};

/** The receiver's answer for an event that `populate` publishes. The one called "running" gets none. */
export const answerByName = ({ json }) => ANSWERS[json.eventId];

const JOBS_LEFT = { dead: 3, retrying: 1, skipped: 1, pending: 1, running: 1 };

async function untilAnswered(api, { id: subscriptionId }) {
  for (const status of ['success', 'dead', 'retrying']) await api.untilJobs({ subscriptionId, status });
}

export async function populate(api, receiverUrl) {
  const wanted = [];
  for (const [status, count] of Object.entries(JOBS_LEFT))
    wanted.push([status, count + (await api.total(JOBS, { status }))]);
  const config = { baseUrl: receiverUrl, authType: 'bearer', headers: { Team: 'connector-header' } };
  const { id: connectorId } = await api.post(CONNECTORS, {
    name: 'ERP',
    code: 'erp',
    type: 'http',
    config,
    // The send called "running" must outlast the rest.
    timeoutMs: 60_000,
    credentials: { token: 'connector-token' },
  });
  const subscribe = (definitionId, fields) =>
    api.subscribe(receiverUrl, { name: definitionId, definitionId, ...fields });
  const main = await subscribe('main', {
    connectorId,
    secret: 'first-secret',
    headers: { Token: 'subscription-header' },
  });
  await api.post(`${SUBSCRIPTIONS}/${main.id}/rotate-secret`);
  await subscribe('once', { maxAttempts: 1 });
  await subscribe('filtered', { filter: 'event.type > 1' });
  const [paused, disabled] = [await subscribe('paused'), await subscribe('disabled')];
  for (const { id } of [paused, disabled]) await api.post(`${SUBSCRIPTIONS}/${id}/pause`);
  const actions = [
    {
      type: 'webhook',
      url: receiverUrl,
      headers: { Token: 'automation-header' },
      bodyTemplate: { eventId: 'success' },
    },
  ];
  await api.post('/api/workflows/automations', {
    name: 'rule',
    definitionId: 'purchase',
    trigger: 'approved',
    actions,
  });
  await api.put('/api/workflows/recipients/2', { email: 'manager@example.com' });
  await api.post('/api/access/keys', { name: 'engine', permissions: ['workflow:event:publish'] });

  const nodeListeners = [
    { type: 'webhook', url: receiverUrl, headers: { Token: 'listener-header' }, events: ['onReject'] },
  ];
  const flow = approval({
    instanceId: 1,
    settings: { print: { autoArchive: true } },
    nodes: [{ data: { key: 'finance', nodeListeners } }],
  });
  const definitions = {
    success: 'main',
    unconfirmed: 'main',
    retrying: 'main',
    exhausted: 'once',
    permanent: 'filtered',
    pending: 'paused',
    cancelled: 'paused',
    skipped: 'disabled',
    running: 'main',
  };
  await api.publish([flow.created(), flow.task('created', 1, 2), flow.ended('approved')]);
  for (const [eventId, definitionId] of Object.entries(definitions)) {
    // After an unknown outcome a receiver gets one request at a time, and this one never ends.
    if (eventId === 'running') await untilAnswered(api, main);
    await api.publish(
      JSON.stringify(
        taskEvent({ eventId, definitionId, instanceId: eventId, comment: '同意\0\u2028' }),
        null,
        1,
      ).replace(/}$/, ',"n":9007199254740993}'),
    );
  }
  await api.untilDispatched();
  await api.post(`${JOBS}/${(await api.jobs({ eventId: 'cancelled' }))[0].id}/cancel`);
  await api.patch(`${SUBSCRIPTIONS}/${disabled.id}/toggle`, { enabled: false });
  await api.post(`${SUBSCRIPTIONS}/${disabled.id}/resume`);
  for (const [status, count] of wanted) await api.untilJobs({ status }, count);
}

/** What `populate` stored, as the API gives it, secrets and the PDF's hash included. */
export async function readEverything(api, baseUrl) {
  const detailsOf = async (path, key, rest = '', listPath = path) =>
    Promise.all(
      (await api.list(listPath)).map(async (row) => (await api.request('GET', `${path}/${row[key]}${rest}`)).text),
    );
  const pdf = await fetch(`${baseUrl}/api/workflows/instances/1/archive`, {
    headers: { Authorization: `Bearer ${api.key}` },
  });
  const lists = ['automations', 'automations/runs', 'recipients', 'notifications', 'definitions'].map((name) =>
    api.list(`/api/workflows/${name}`),
  );
  return {
    events: await detailsOf(EVENTS, 'eventId'),
    records: await detailsOf(DELIVERIES, 'id', '', `${DELIVERIES}/list`),
    secrets: await detailsOf(SUBSCRIPTIONS, 'id', '/secret'),
    connectors: await api.list(CONNECTORS),
    keys: await api.list('/api/access/keys'),
    others: await Promise.all(lists),
    pdf: [
      pdf.status,
      createHash('sha256')
        .update(Buffer.from(await pdf.arrayBuffer()))
        .digest('hex'),
    ],
  };
}

const revive = (field, value) => (field.startsWith('whyNo') ? value !== null : value);

/** A reply with only whether it gives advice, which later versions may reword. */
export const withoutAdvice = (data) => JSON.parse(JSON.stringify(data), revive);

/** Strings are matched whole and kept, because a signature or a hash in one may end in a long run of digits. */
const quoteLongNumbers = (json) =>
  json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) => (/^-?\d{16,}$/.test(token) ? `"${token}"` : token));

/** Later versions may add fields to a reply, and reword its advice, so its text is compared as the values that it held. */
export function asValues({ events, records, secrets, ...rest }) {
  const parsed = (texts) => texts.map((text) => JSON.parse(quoteLongNumbers(text), revive).data);
  return { events: parsed(events), records: parsed(records), secrets: parsed(secrets), ...rest };
}
