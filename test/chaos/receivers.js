// The receivers of a campaign. Each keeps a log of its own, which the ledger is checked against.
import { reset, startServer } from '../support/server.js';
import { chance } from './random.js';

/** What a receiver can do with a request, and whether it has then acted on it. */
const REACTIONS = {
  accept: { acts: true, answer: () => 200 },
  refuse: { acts: false, answer: () => 429 },
  hang: { acts: true, answer: () => undefined },
  reset: { acts: true, answer: reset },
  crash: { acts: false, answer: () => 500 },
};

const UNRELIABLE = { refuse: 0.02, hang: 0.0005, reset: 0.001, crash: 0.001 };

const PROFILES = [
  { name: 'steady', odds: {}, fields: {} },
  { name: 'unreliable', odds: UNRELIABLE, fields: {} },
  { name: 'ordered', odds: UNRELIABLE, fields: { ordering: 'instance' } },
  // It answers from its log whether it acted, and does not deduplicate, so a wrong resend would show.
  { name: 'confirming', odds: UNRELIABLE, fields: { ordering: 'instance' }, confirms: true },
];

export function startReceivers(seed) {
  return Promise.all(PROFILES.map((profile) => startReceiver(profile, seed)));
}

async function startReceiver(profile, seed) {
  /** For each event id, what was done with each request for it. */
  const log = new Map();
  const server = await startServer((request, response) => {
    server.requests.length = 0;
    if (request.url === '/confirm')
      return { body: { applied: (log.get(request.json.eventId) ?? []).some(({ acted }) => acted) } };

    const eventId = request.headers['x-zenith-event-id'];
    const history = log.get(eventId) ?? [];
    const rolls = (name) => chance(seed, profile.name, name, eventId, history.length) < profile.odds[name];
    const reaction = Object.keys(profile.odds).find(rolls) ?? 'accept';
    log.set(eventId, [...history, { reaction, acted: REACTIONS[reaction].acts, at: request.at }]);
    return REACTIONS[reaction].answer(request, response);
  });
  return {
    ...profile,
    log,
    server,
    fields: { ...profile.fields, confirmUrl: profile.confirms ? `${server.url}/confirm` : null },
  };
}
