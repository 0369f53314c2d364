// What a campaign publishes. An event follows from its number, so the checks need only know how many were accepted.
import { approval, PEOPLE } from '../support/approval.js';

export const EVENTS_PER_INSTANCE = 5;
/** What a subscription chooses to get all of these events, and none of the source's. */
export const ALL_EVENTS = {
  definitionId: 'purchase',
  events: ['instance.created', 'task.approved', 'task.created', 'instance.approved'],
};
export const APPROVERS = [PEOPLE.manager, PEOPLE.finance];

/** Of this many instances one is approved, and one waits for a decision. Both cost far more than a webhook does. */
const CYCLE = 16;
const isApproved = (instanceId) => instanceId % CYCLE === 1;
const isWaiting = (instanceId) => instanceId % CYCLE === 2;

export function eventNumbered(number) {
  const [instanceId, step] = [Math.floor(number / EVENTS_PER_INSTANCE), number % EVENTS_PER_INSTANCE];
  const settings = { notifyChannels: { email: true } };
  const title = `purchase-${instanceId}`;
  const { created, task } = approval({ instanceId, title, settings });
  const [eventId, isLast] = [`e${number}`, step === EVENTS_PER_INSTANCE - 1];
  if (step === 0) return { eventId, ...created() };
  if (isLast && isApproved(instanceId))
    return { eventId, ...approval({ instanceId, title, formData: { amount: 25_800 } }).ended('approved') };
  if (isLast && isWaiting(instanceId)) return { eventId, ...task('created', step, null, { candidateIds: APPROVERS }) };
  return { eventId, ...task('approved', step, PEOPLE.manager) };
}

export const numberOf = (eventId) => Number(eventId.slice(1));

/** What a subscription should get of the first `accepted` events. `after` is the key that must arrive before. */
export function everyEvent(accepted, isOrdered) {
  return Array.from({ length: accepted }, (_item, number) => ({
    key: `e${number}`,
    after: isOrdered && number % EVENTS_PER_INSTANCE > 0 ? `e${number - 1}` : undefined,
  }));
}

const instanceIds = (accepted) => [...Array(accepted / EVENTS_PER_INSTANCE).keys()];
export const approvedInstances = (accepted) => instanceIds(accepted).filter(isApproved);
export const waitingInstances = (accepted) => instanceIds(accepted).filter(isWaiting);

/** The initiator hears of a result, and each approver of a task that waits. */
export function everyNotification(accepted) {
  return [
    ...approvedInstances(accepted).map((instanceId) => ({ key: `${instanceId} to ${PEOPLE.initiator}` })),
    ...waitingInstances(accepted).flatMap((instanceId) => APPROVERS.map((id) => ({ key: `${instanceId} to ${id}` }))),
  ];
}
