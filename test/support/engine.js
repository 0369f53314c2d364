// A small engine that knows the truth of one approval, and says as little of it as real ones do: its times are whole
// seconds, only its instance events carry the instance, and many of its changes have no event at all.

export const INITIATOR = 3;
export const APPROVERS = [11, 12, 13, 14];
const START_SEC = 1_773_018_930;
const SETTINGS = { summaryFields: ['amount'] };

export class Engine {
  status = 'running';
  tasks = [];
  /** Each version of the form, with the second in which it was made, and who made it. */
  versions = [];
  /** By event id, the form as it was when the event's action was done. */
  formAt = new Map();
  secondOf = new Map();
  #unsent = [];
  #second = START_SEC;
  #at = -1;
  #actor = INITIATOR;

  /** `random` gives numbers from 0 to 1. `gaps` are the seconds that may pass between two actions. */
  constructor(id, random, gaps) {
    Object.assign(this, { id, random, gaps });
    this.nodes = ['n1', 'n2', 'n3'].map((key) => ({
      key,
      mode: this.pick(['sequential', 'parallel', 'ratio', 'any', 'sequential', 'automatic']),
      users: this.shuffle(APPROVERS).slice(0, this.pick([1, 2, 3])),
    }));
    this.#act(INITIATOR, () => {
      this.#edit();
      this.#emit('instance.created', { instance: this.#brief() });
      this.#enter(0);
    });
  }

  pick = (items) => items[Math.floor(this.random() * items.length)];
  shuffle = (items) =>
    items
      .map((item) => [this.random(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);

  get form() {
    return this.versions.at(-1).form;
  }

  get pending() {
    return this.tasks.filter(({ status }) => status === 'pending');
  }

  /** Does something at random, unless the approval is over. */
  step() {
    const [task, roll] = [this.pick(this.pending), this.random()];
    if (this.status === 'returned') this.#act(INITIATOR, () => this.#resubmit());
    else if (!task) return;
    else if (roll < 0.5) this.decide(task, 'approve', roll < 0.15);
    else if (roll < 0.56) this.decide(task, 'reject');
    else if (roll < 0.7) this.#act(task.assigneeId, () => this.#return(task));
    else if (roll < 0.78) this.#act(task.assigneeId, () => this.#transfer(task));
    else if (roll < 0.87) this.#act(1, () => this.#edit());
    else if (roll < 0.96) this.#recall();
    else this.#act(1, () => this.#cancel());
  }

  decide(task, decision, edits = false) {
    this.#act(task.assigneeId, () => {
      if (edits) this.#edit();
      this.#end(task, decision === 'approve' ? 'approved' : 'rejected');
      const node = this.nodes[this.#at];
      const visit = this.tasks.filter((each) => each.visit === task.visit);
      const needed = { any: 1, ratio: Math.ceil(visit.length / 2) }[node.mode] ?? visit.length;
      const waiting = visit.find(({ status }) => status === 'waiting');
      if (decision !== 'approve') this.#leave().#finish('rejected');
      else if (visit.filter(({ status }) => status === 'approved').length >= needed) this.#leave().#enter(this.#at + 1);
      else if (waiting) waiting.status = 'pending';
    });
  }

  /** The answer to `getInstance`. */
  read() {
    const tasks = this.tasks.map((task) => this.#show(task));
    const definitionSnapshot = { flowData: { settings: SETTINGS } };
    return { ...this.#brief(), tasks, updatedAt: 1000 * this.updatedSec, definitionSnapshot };
  }

  /** Gives some of the events that have not been published, in any order, and a few of them twice. */
  takeEvents(share = 1) {
    const taken = this.shuffle(this.#unsent.filter(() => this.random() < share));
    this.#unsent = this.#unsent.filter((event) => !taken.includes(event));
    return [...taken, ...taken.filter(() => this.random() < 0.2)];
  }

  #act(actor, change) {
    const before = this.#unsent.length;
    this.#second += this.pick(this.gaps);
    [this.#actor, this.updatedSec] = [actor, this.#second];
    change();
    for (const { eventId } of this.#unsent.slice(before)) this.formAt.set(eventId, this.form);
  }

  #edit() {
    const form = { amount: 100 * (this.versions.length + 1) };
    this.versions.push({ form, second: this.#second, by: this.#actor });
  }

  #enter(index) {
    const node = this.nodes[index];
    this.#at = index;
    if (!node) return this.#finish('approved');
    this.#emit('node.entered', { nodeKey: node.key });
    const visit = this.tasks.length;
    if (node.mode === 'automatic') {
      this.#end(this.#create({ nodeKey: node.key, visit, assigneeId: null, status: 'approved' }), 'approved');
      return this.#enter(index + 1);
    }
    for (const [n, assigneeId] of node.users.entries()) {
      this.#create({
        nodeKey: node.key,
        visit,
        assigneeId,
        status: node.mode === 'sequential' && n ? 'waiting' : 'pending',
      });
    }
  }

  #create(fields) {
    const task = { id: this.tasks.length + 1, createdAt: 1000 * this.#second, ...fields };
    this.tasks.push(task);
    this.#emit('task.created', { task: this.#show(task) });
    if (task.status === 'pending') this.#emit('task.assigned', { task: this.#show(task) });
    return task;
  }

  #end(task, status) {
    Object.assign(task, { status, actionAt: 1000 * this.#second, decided: { status, form: this.form } });
    this.#emit(`task.${status}`, { task: this.#show(task) });
  }

  #skipOpen() {
    for (const task of this.tasks) {
      if (task.status === 'pending' || task.status === 'waiting')
        Object.assign(task, { status: 'skipped', actionAt: 1000 * this.#second });
    }
  }

  #leave() {
    this.#skipOpen();
    this.#emit('node.left', { nodeKey: this.nodes[this.#at].key });
    return this;
  }

  #finish(status) {
    this.status = status;
    // Every other engine leaves the form out of its results.
    this.#emit(`instance.${status}`, { instance: { ...this.#brief(), ...(this.id % 2 && { formData: undefined }) } });
  }

  #return(task) {
    this.#end(task, 'rejected');
    this.#leave();
    if (this.random() < 0.6) this.#finish('returned');
    else this.#enter(Math.max(this.#at - 1, 0));
  }

  #resubmit() {
    this.status = 'running';
    this.#edit();
    this.#enter(0);
  }

  #transfer(task) {
    task.assigneeId = this.pick(APPROVERS.filter((user) => user !== task.assigneeId));
    this.#emit('task.transferred', { task: this.#show(task) });
  }

  /** The last approver takes their decision back. Only the new tasks have events. */
  #recall() {
    const task = this.tasks.findLast(({ decided }) => decided);
    if (task?.status !== 'approved' || !task.assigneeId) return;
    this.#act(task.assigneeId, () => {
      this.#skipOpen();
      task.status = 'skipped';
      this.#enter(this.nodes.findIndex(({ key }) => key === task.nodeKey));
    });
  }

  #cancel() {
    for (const task of this.pending) this.#end(task, 'skipped');
    this.#skipOpen();
    this.status = 'cancelled';
  }

  #brief() {
    return { title: `Purchase ${this.id}`, status: this.status, initiatorId: INITIATOR, formData: this.form };
  }

  #show({ id, nodeKey, status, assigneeId, createdAt, actionAt }) {
    return { id, nodeKey, status, assigneeId, createdAt, actionAt };
  }

  #emit(type, fields) {
    this.count = (this.count ?? 0) + 1;
    const ids = { eventId: `${this.id}-${this.count}`, instanceId: this.id, definitionId: 'purchase' };
    this.secondOf.set(ids.eventId, this.#second);
    this.#unsent.push({ ...ids, type, occurredAt: 1000 * this.#second, actor: { userId: this.#actor }, ...fields });
  }
}
