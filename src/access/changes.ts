export type { FieldChange } from './audit.ts';
