// The outside end of a channel. It keeps a log of its own, which the ledger is checked against.
import { reset } from '../support/server.js';
import { chance } from './random.js';

/** What an observer can do with a request, whether it has then acted on it, and its answer over HTTP. */
const REACTIONS = {
  accept: { acts: true, answer: () => ({ body: {} }) },
  refuse: { acts: false, answer: () => 429 },
  hang: { acts: true, answer: () => undefined },
  reset: { acts: true, answer: reset },
  crash: { acts: false, answer: () => 500 },
};

export const UNRELIABLE = { refuse: 0.02, hang: 0.0005, reset: 0.001, crash: 0.001 };
/** For channels that carry little, so that they too meet every reaction. */
export const VERY_UNRELIABLE = { refuse: 0.02, hang: 0.002, reset: 0.004, crash: 0.004 };

/** No observer drops a repeat, so each would show. `odds` are those of every reaction but `accept`. */
export class Observer {
  /** For each key, what was done with each request for it. */
  log = new Map();
  /** How many keys it has acted on. */
  deliveries = 0;
  #requests = 0;

  constructor(odds = {}, ...seeds) {
    this.odds = odds;
    this.seeds = seeds;
  }

  hasActedOn(key) {
    return this.log.get(key)?.some(({ acted }) => acted) ?? false;
  }

  /** Logs a request, and gives the reaction to it. */
  receive(key) {
    const history = this.log.get(key) ?? [];
    const rolls = (name) => chance(...this.seeds, name, key, history.length) < this.odds[name];
    const reaction = Object.keys(this.odds).find(rolls) ?? 'accept';
    const acted = REACTIONS[reaction].acts;
    if (acted && !this.hasActedOn(key)) this.deliveries += 1;
    this.log.set(key, history.concat({ reaction, acted, position: this.#requests++ }));
    return reaction;
  }
}

export function answerOverHttp(reaction, request, response) {
  return REACTIONS[reaction].answer(request, response);
}
