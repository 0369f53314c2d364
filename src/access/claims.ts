export type { Claims } from './tokens.ts';
