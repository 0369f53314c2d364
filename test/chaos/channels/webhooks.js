// Subscriptions to loopback receivers, of which three are built to be unreliable.
import { JOBS } from '../../support/client.js';
import { startServer } from '../../support/server.js';
import { listAll } from '../callers.js';
import { ALL_EVENTS, everyEvent, numberOf } from '../events.js';
import { deliveriesTo } from '../ledger.js';
import { answerOverHttp, Observer, UNRELIABLE } from '../observer.js';

export const webhookProfiles = (steadyCount) => [
  ...Array.from({ length: steadyCount }, (_item, index) => ({ name: `steady ${index + 1}`, odds: {} })),
  { name: 'unreliable', odds: UNRELIABLE },
  { name: 'ordered', odds: UNRELIABLE, ordering: 'instance' },
  // It answers from its log whether it acted.
  { name: 'confirming', odds: UNRELIABLE, ordering: 'instance', confirms: true },
];

export async function openWebhook({ name, odds, ordering, confirms }, seed) {
  const observer = new Observer(odds, seed, name);
  const server = await startServer((request, response) => {
    server.requests.length = 0;
    if (request.url === '/confirm') return { body: { applied: observer.hasActedOn(request.json.eventId) } };
    const eventId = request.headers['x-zenith-event-id'];
    channel.latestEvent = Math.max(channel.latestEvent, numberOf(eventId));
    return answerOverHttp(observer.receive(eventId), request, response);
  });
  let anyWorker;
  let subscription;
  const parked = () => listAll(anyWorker().api, JOBS, { subscriptionId: subscription.id, status: 'dead' });

  const channel = {
    name: `${name} webhook`,
    observer,
    latestEvent: 0,
    rules: { confirms, neverParks: confirms },
    async start(given) {
      anyWorker = given;
      const confirmUrl = confirms ? `${server.url}/confirm` : null;
      const fields = { name, ...ALL_EVENTS, maxAttempts: 50, ordering, confirmUrl };
      subscription = await anyWorker().api.subscribe(server.url, fields);
    },
    expected: (accepted) => everyEvent(accepted, Boolean(ordering)),
    isBusy: async () => confirms && (await parked()).length > 0,
    jobs: () => deliveriesTo(subscription),
    close: server.close,

    /** Does what a queue library would: sends an unconfirmed request again, with nobody having asked the receiver. */
    async repeatOneSend() {
      const job = (await parked()).find(({ eventId }) => observer.hasActedOn(eventId));
      await anyWorker().api.post(`${JOBS}/${job.id}/retry`);
    },
  };
  return channel;
}
