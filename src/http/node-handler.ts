export { nodeHandler } from './app.ts';
