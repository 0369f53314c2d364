export type { Claims } from './access/tokens.ts';
export { AuthUnavailable, BusError } from './base/errors.ts';
export type { ResultHandlers } from './bridge/handlers.ts';
export { type Bus, type BusOptions, createBus } from './bus.ts';
export type { HostTransaction, Published } from './events/publish.ts';
export type { EventInput, WorkflowEvent, WorkflowInstance, WorkflowTask } from './events/schema.ts';
export { EVENT_TYPES, type EventType } from './events/types.ts';
export { type Host, type HostCall, HostRefusal } from './host/host.ts';
export type { EventHandler } from './listeners/event-handlers.ts';
