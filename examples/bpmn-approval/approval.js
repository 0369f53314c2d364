// One approval: a bpmn-engine run, whose activity is mapped to zenith-bus events.
// A user task's id is the user who decides it, and an end event's id is the result.
import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { Engine } from 'bpmn-engine';
import { HostRefusal } from 'zenith-bus';

const SNAPSHOT = { flowData: { settings: { cardFields: ['item', 'amount'] } } };

export class Approval {
  #engine;
  #waiting;
  #events = [];
  #lastTaskId = 0;

  /** `instance` is in the shape that the bus's events carry. */
  constructor(bus, definitionId, instance) {
    this.bus = bus;
    this.definitionId = definitionId;
    this.instance = { ...instance, status: 'running', definitionSnapshot: SNAPSHOT };
    const source = readFileSync(new URL(`${definitionId}.bpmn`, import.meta.url), 'utf8');
    this.#engine = new Engine({ name: `${definitionId} ${instance.id}`, source });
  }

  async start() {
    const listener = new EventEmitter()
      .on('wait', (activity) => this.#openTask(activity))
      .on('activity.end', ({ type, id }) => type === 'bpmn:EndEvent' && this.#end(id));
    this.#note('instance.created', { instance: structuredClone(this.instance) });
    await this.#engine.execute({ listener });
    await this.#publish();
  }

  async decide({ taskId, userId, decision, comment }) {
    const { task, activity } = this.#waiting ?? {};
    if (task?.id !== taskId || task.assigneeId !== userId) throw new HostRefusal('This task is not waiting for you.');
    const approved = decision === 'approve';
    this.#closeTask(approved ? 'approved' : 'rejected', { actor: { userId }, comment });
    activity.environment.variables.approved = approved;
    activity.signal();
    await this.#publish();
  }

  async withdraw() {
    if (!this.#waiting) throw new HostRefusal('This approval has already ended.');
    this.#closeTask('skipped');
    await this.#engine.stop();
    this.#end('withdrawn');
    await this.#publish();
  }

  #openTask(activity) {
    const node = { nodeKey: activity.id, nodeName: activity.name };
    const task = { id: ++this.#lastTaskId, ...node, status: 'pending', assigneeId: activity.id };
    this.#waiting = { activity, node, task };
    this.#note('node.entered', node);
    this.#note('task.created', { task });
  }

  #closeTask(status, fields) {
    const { node, task } = this.#waiting;
    this.#waiting = undefined;
    this.#note(`task.${status}`, { task: { ...task, status }, ...fields });
    this.#note('node.left', node);
  }

  #end(status) {
    this.instance.status = status;
    this.#note(`instance.${status}`, { instance: this.instance });
  }

  #note(type, fields) {
    this.#events.push({ type, instanceId: this.instance.id, definitionId: this.definitionId, ...fields });
  }

  /** All that one step caused, in one publish. An engine with a database would pass its transaction as `tx`. */
  #publish() {
    return this.bus.publish(this.#events.splice(0));
  }
}
