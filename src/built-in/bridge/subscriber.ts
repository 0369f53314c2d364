export { bridgeSubscriber } from './job-type.ts';
