// `zenith-bus/source`: what a type of source from outside the package is made of. See docs/sources.md.
export { z } from 'zod';
export { BusError } from './base/errors.ts';
export { text } from './base/text.ts';
export { type ConfigOf, type CredentialsOf, credential, setting } from './connectors/description.ts';
export { HostRefusal } from './host/host.ts';
export { type EngineApi, EngineError, orElse } from './sources/engine-api.ts';
export type { Engine, History, PastEvent, SourceType, Watcher } from './sources/type.ts';
