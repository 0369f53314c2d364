export type { EventIdentity as Origin } from '../jobs/enqueue.ts';
export { type EventIdentity, firstSend } from '../jobs/enqueue.ts';
