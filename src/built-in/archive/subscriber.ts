export { archiveSubscriber } from './job-type.ts';
