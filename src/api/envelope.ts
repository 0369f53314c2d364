export type { Failure } from './route.ts';
