// Two approvers race to press Approve on the same tasks. The host is unreliable, and acts on every call that it takes.
// It can be read, so no decision may stay parked.
import { setTimeout as sleep } from 'node:timers/promises';
import { apiClient, JOBS } from '../../support/client.js';
import { startServer } from '../../support/server.js';
import { keepDoing, listAll, tokenOf, unlessLost } from '../callers.js';
import { APPROVERS, EVENTS_PER_INSTANCE, eventNumbered, waitingInstances } from '../events.js';
import { answerOverHttp, Observer, VERY_UNRELIABLE } from '../observer.js';

const CARDS = '/api/me/cards';
/** So that faults find decisions in flight. */
const HOST_TAKES_MS = 100;
const PATIENCE_MS = 1500;
const CARDS_AT_ONCE = 16;

export async function openDecisions(seed) {
  const observer = new Observer(VERY_UNRELIABLE, seed, 'host');
  /** For each instance whose card has been pressed, who decided, if anybody has. Of the others the host says nothing. */
  const deciders = new Map();
  function describe(instanceId) {
    if (!deciders.has(instanceId)) return null;
    const [{ instance }, { task }] = [0, EVENTS_PER_INSTANCE - 1].map((step) =>
      eventNumbered(instanceId * EVENTS_PER_INSTANCE + step),
    );
    const assigneeId = deciders.get(instanceId);
    return { ...instance, tasks: [assigneeId ? { ...task, status: 'approved', assigneeId } : task] };
  }
  const host = await startServer(async (request, response) => {
    host.requests.length = 0;
    const { operation, input } = request.json;
    if (operation === 'getInstance') return { body: { instance: describe(input.instanceId) } };
    if (operation !== 'actOnTask') return 501;
    const reaction = observer.receive(String(input.instanceId));
    if (observer.hasActedOn(String(input.instanceId))) deciders.set(input.instanceId, input.userId);
    await sleep(HOST_TAKES_MS);
    return answerOverHttp(reaction, request, response);
  });
  const tokens = await Promise.all(APPROVERS.map((userId) => tokenOf(userId)));
  const answeredAsDone = [];
  let anyWorker;
  let stopPressing;
  const pressedInDoubt = new Set();

  async function cardsThatAre(state) {
    const cardsOf = async (token) =>
      (await listAll(apiClient(anyWorker().url, token), CARDS, { state })).map((card) => ({ ...card, token }));
    return (await Promise.all(tokens.map(cardsOf))).flat();
  }

  /** Those of undecided tasks. While a decision is in doubt, both its task's cards are pressed once more, to no effect. */
  async function cardsToPress() {
    const [open, unconfirmed] = await Promise.all(['open', 'unconfirmed'].map(cardsThatAre));
    const inDoubt = new Set(unconfirmed.map(({ instanceId }) => instanceId));
    return [...open, ...unconfirmed]
      .map((card) => ({ ...card, isInDoubt: inDoubt.has(card.instanceId) }))
      .filter(({ id, isInDoubt }) => !(isInDoubt && pressedInDoubt.has(id)))
      .sort((a, b) => a.instanceId - b.instanceId);
  }

  async function press({ id, instanceId, token }, patienceMs) {
    if (!deciders.has(instanceId)) deciders.set(instanceId, undefined);
    const reply = await fetch(`${anyWorker().url}${CARDS}/${id}/approve`, {
      method: 'POST',
      headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' },
      body: '{}',
      signal: AbortSignal.timeout(patienceMs),
    });
    if (reply.ok) answeredAsDone.push(String(instanceId));
    await reply.text();
  }

  /** Each twice at once. One press hangs up before the host can have answered, and a press with no reply is made again. */
  async function pressCards() {
    const cards = ((await unlessLost(cardsToPress())) ?? []).slice(0, CARDS_AT_ONCE);
    for (const { id, isInDoubt } of cards) if (isInDoubt) pressedInDoubt.add(id);
    const presses = cards.flatMap((card) =>
      [PATIENCE_MS, HOST_TAKES_MS].map((patienceMs) => press(card, patienceMs).catch(() => press(card, PATIENCE_MS))),
    );
    await Promise.allSettled(presses);
  }

  return {
    name: 'decisions',
    observer,
    settings: { ZENITH_HOST_URL: host.url, ZENITH_HOST_SECRET: 'host-secret-for-campaigns-0123456789' },
    rules: { pool: 'decisions', answeredAsDone, confirms: true, neverParks: true },
    start(given) {
      anyWorker = given;
      stopPressing = keepDoing(pressCards, 400);
    },
    expected: (accepted) => waitingInstances(accepted).map((instanceId) => ({ key: String(instanceId) })),
    isBusy: async () =>
      (await Promise.all(['open', 'unconfirmed'].map(cardsThatAre))).flat().length +
        (await anyWorker().api.total(JOBS, { jobType: 'task_decision', status: 'dead' })) >
      0,
    finish: () => stopPressing(),
    // A skipped decision's card opens again, so if it had an effect, the next press would expose that.
    jobs: () => ({ key: 'event.instance_id', where: `job.job_type = 'task_decision' and job.status <> 'skipped'` }),
    close: () => Promise.all([stopPressing?.(), host.close()]),
  };
}
