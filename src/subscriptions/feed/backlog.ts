export { countUnacknowledged, deleteEntries, isUnacknowledged, unacknowledgedSince } from './store.ts';
