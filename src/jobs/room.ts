export { withRoom } from './attempt.ts';
