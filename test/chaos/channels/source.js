// An engine that is connected as a source. Its first approver changes the amount, and then it is the second one's turn.
// No event tells of either, so the second card and every right amount can only come from a reading.
import { apiClient } from '../../support/client.js';
import { startServer } from '../../support/server.js';
import { until } from '../../support/wait.js';
import { startZenithAdmin } from '../../support/zenith-admin.js';
import { keepDoing, listAll, tokenOf, unlessLost } from '../callers.js';
import { deliveriesTo } from '../ledger.js';
import { Observer } from '../observer.js';

const TENANT = 'with-a-source';
const APPROVERS = [4, 5];
const [FIRST, SECOND] = APPROVERS;
/** Apart from the ids of the host's instances, by which other channels find their jobs. */
const FIRST_ID = 1_000_000_000;
/** The engine's times are whole seconds, and a person takes longer than one. */
const THINKS_MS = 1100;
const SUBMITTED_AMOUNT = 25_800;
const changedAmount = (instanceId) => 88_000 + (instanceId - FIRST_ID);

export async function openSource() {
  const [observer, engine] = [new Observer(), await startZenithAdmin(startServer, { firstId: FIRST_ID })];
  const token = await tokenOf(SECOND, TENANT);
  const [unsent, withFirst] = [new Set(), []];
  let anyWorker;
  let subscription;
  let stopDeciding;

  // A wrong amount shows as something that nobody meant.
  const isWrong = (instanceId, amount) => String(amount).replaceAll(',', '') !== String(changedAmount(instanceId));
  const server = await startServer(({ json, headers }) => {
    server.requests.length = 0;
    const eventId = headers['x-zenith-event-id'];
    observer.receive(isWrong(json.instanceId, json.amount) ? `${eventId} with ${json.amount}` : eventId);
    return 200;
  });

  const { eventOf, post } = engine;
  engine.eventOf = (instance, type, fields) =>
    eventOf(instance, type, { ...fields, eventId: `${instance.id}-${type}-${fields.task?.assigneeId}` });
  /** Each event by itself, again and again until some worker takes it. */
  engine.post = (url, body) => {
    const send = () => unlessLost(post(anyWorker().url + new URL(url).pathname, body));
    unsent.add(body);
    until(async () => (await send())?.ok, 300_000, 200).then(() => unsent.delete(body), console.error);
    return {};
  };

  async function decide() {
    [engine.sent.length, engine.server.requests.length] = [0, 0];
    while (withFirst[0]?.dueAt < Date.now()) {
      const { instance } = withFirst.shift();
      instance.formData = { amount: changedAmount(instance.id) };
      await engine.decide(FIRST, instance.tasks[0].id, 'approve');
    }
    const user = apiClient(anyWorker().url, token);
    const cards = (await unlessLost(listAll(user, '/api/me/cards', { state: 'open' }))) ?? [];
    for (const { instanceId, fields } of cards)
      if (isWrong(instanceId, fields[0]?.value)) observer.receive(`${instanceId} has a card with ${fields[0]?.value}`);
    await Promise.all(cards.slice(0, 16).map(({ id }) => unlessLost(user.post(`/api/me/cards/${id}/approve`, {}))));
  }

  return {
    name: 'source',
    observer,
    async start(given) {
      anyWorker = given;
      const { url, api: admin } = anyWorker();
      const { key } = await admin.post('/api/access/keys', { name: 'source', permissions: ['*'], tenantId: TENANT });
      const api = apiClient(url, key);
      await engine.connect(api);
      const bodyTemplate = { instanceId: '{{instanceId}}', amount: '{{formData.amount}}' };
      subscription = await api.subscribe(server.url, { bodyTemplate, maxAttempts: 50 });
      stopDeciding = keepDoing(decide, 400);
    },
    async afterBatch() {
      const instance = await engine.submit({ amount: SUBMITTED_AMOUNT }, APPROVERS);
      withFirst.push({ instance, dueAt: Date.now() + THINKS_MS });
    },
    expected: () =>
      engine.instances.flatMap(({ id }) => APPROVERS.map((userId) => ({ key: `${id}-task.approved-${userId}` }))),
    isBusy: () => unsent.size > 0 || engine.instances.some(({ status }) => status === 'running'),
    finish: () => stopDeciding(),
    jobs: () => deliveriesTo(subscription),
    close: () => Promise.all([stopDeciding?.(), server.close(), engine.server.close()]),
  };
}
