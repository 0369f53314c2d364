// The ledger's rules, written plainly, for two gates under one parent.
export const MAX_ATTEMPTS = 2;
export const CAP = 3;
export const UNFINISHED = ['pending', 'running', 'retrying', 'dead'];

const CLEAN_TO_FORGET = 20;

class Breaker {
  failures = 0;
  /** `closed`, `cooling`, or `trial` once the cooldown has passed. */
  state = 'closed';
  #failed = new Set();
  /** For each job that was parked lately, the gate that it is at, if that has a breaker of its own. */
  #parked = new Map();
  #clean = 0;
  #isOnTrial = false;

  constructor(threshold, ramp = null) {
    Object.assign(this, { threshold: threshold ?? Number.POSITIVE_INFINITY, ramp });
  }

  start() {
    if (this.state !== 'trial') return;
    this.state = 'cooling';
    this.#isOnTrial = true;
  }

  hearBlame({ name, isUnknown, isParked, behind }) {
    this.failures += 1;
    this.#isOnTrial = false;
    this.#failed.add(name);
    if (isUnknown && this.ramp) this.ramp = 1;
    const isNew = isParked && !this.#parked.has(name);
    if (isNew) {
      this.#parked.set(name, behind);
      this.#clean = 0;
    }
    const gates = new Set(this.#parked.values());
    const isWidespread = isNew && this.#parked.size >= this.threshold && (gates.size > 1 || gates.has(undefined));
    if (this.state !== 'closed' || this.#failed.size >= this.threshold || isWidespread) this.state = 'cooling';
  }

  hearAnswer(isSuccess) {
    this.failures = 0;
    this.#failed.clear();
    if (isSuccess && this.ramp) this.ramp = Math.min(this.ramp + 1, CAP);
    if (this.#parked.size > 0 && this.state === 'cooling' && !this.#isOnTrial) return;
    [this.state, this.#isOnTrial] = ['closed', false];
    if (++this.#clean >= CLEAN_TO_FORGET) this.#parked.clear();
  }

  room(inFlight, cap) {
    return Math.max(Math.min({ closed: cap, trial: 1, cooling: 0 }[this.state], this.ramp ?? cap) - inFlight, 0);
  }
}

export class LedgerModel {
  jobs = [];
  /** Every claim ever made, newest first, so that stale ones can be tried too. */
  claims = [];
  /** Attempts that have ended and count against the rate limit, whose window outlasts the test. */
  spent = 0;

  constructor(rules, parent, gates) {
    Object.assign(this, { rules, parent, gates });
    this.breakers = new Map(gates.map((gate) => [gate, new Breaker(rules.threshold, rules.ramp)]));
    this.breakers.set(parent, new Breaker(rules.parentThreshold));
  }

  add(id, gate, orderKey) {
    const job = { id, gate, orderKey, status: 'pending', deadReason: null, generation: 1, attempt: 0 };
    this.jobs.push(Object.assign(job, { mayHaveArrived: false }));
    return job;
  }

  waiting(gate) {
    return this.jobs.filter((job) => job.gate === gate && ['pending', 'retrying'].includes(job.status));
  }

  /** The waiting jobs that no earlier one holds back. */
  free(gate) {
    const holds = (job) => UNFINISHED.includes(job.status) && (job.status !== 'dead' || this.rules.deadHoldsOrder);
    return this.waiting(gate).filter(
      ({ id, orderKey }) =>
        !this.jobs.some((other) => orderKey && other.orderKey === orderKey && other.id < id && holds(other)),
    );
  }

  room(gate) {
    const running = this.jobs.filter((job) => job.gate === gate && job.status === 'running');
    return this.breakers.get(gate).room(running.length, CAP);
  }

  parentRoom() {
    const inFlight = this.jobs.filter((job) => job.inFlight).length;
    const rateLeft = (this.rules.rateMax ?? Number.POSITIVE_INFINITY) - inFlight - this.spent;
    return Math.max(Math.min(this.breakers.get(this.parent).room(inFlight, Number.POSITIVE_INFINITY), rateLeft), 0);
  }

  start(claim) {
    const job = this.jobs.find(({ id }) => id === claim.id);
    const arrivedBeforeClaim = job.mayHaveArrived;
    Object.assign(job, { status: 'running', attempt: job.attempt + 1, claim, inFlight: true, arrivedBeforeClaim });
    this.claims.unshift(claim);
    for (const breaker of this.#breakersOf(job)) breaker.start();
  }

  settle(job, { kind, blamesReceiver }) {
    job.inFlight = false;
    const doubt = kind === 'unknown' && this.rules.repeat !== 'harmless';
    if (kind !== 'skipped' && kind !== 'released') this.spent += 1;
    if (job.status === 'cancelled') return;

    const failure = {
      name: job.orderKey ?? job.id,
      isUnknown: kind === 'unknown',
      isParked: doubt && this.rules.repeat === 'unsafe',
    };
    const [own, parent] = this.#breakersOf(job);
    if (blamesReceiver) {
      own.hearBlame(failure);
      parent.hearBlame({ ...failure, behind: this.rules.threshold ? job.gate : undefined });
    } else if (blamesReceiver === false) for (const breaker of [own, parent]) breaker.hearAnswer(kind === 'delivered');
    job.mayHaveArrived = kind !== 'delivered' && (job.arrivedBeforeClaim || doubt);
    const end = (status, deadReason = null) => Object.assign(job, { status, deadReason });
    if (kind === 'delivered') end('success');
    else if (kind === 'skipped') end('skipped');
    else if (doubt && this.rules.repeat === 'unsafe') end('dead', 'unconfirmed');
    else if (kind === 'permanent') end('dead', 'permanent');
    else if (kind === 'released') end(--job.attempt === 0 ? 'pending' : 'retrying');
    else if (job.attempt >= MAX_ATTEMPTS) end('dead', 'exhausted');
    else end('retrying');
  }

  expire(job) {
    if (job.status === 'running') this.settle(job, { kind: 'unknown' });
    job.inFlight = false;
  }

  #breakersOf(job) {
    return [this.breakers.get(job.gate), this.breakers.get(this.parent)];
  }
}
