export { shownHostId, shownJson, shownTenant, shownTime } from './fields.ts';
