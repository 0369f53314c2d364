export { seriesPoint, seriesRoute } from './tally.ts';
