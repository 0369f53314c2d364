// The interface of a type of source, and of the engine that it opens. See docs/sources.md.

import type { Permission } from '../api/permissions.ts';
import type { SourceBrief } from '../approvals/news.ts';
import type { Text } from '../base/text.ts';
import type { Description, Label } from '../connectors/description.ts';
import type { HostOperations } from '../host/host.ts';
import type { EngineApi, Write } from './engine-api.ts';

export const WRITES = ['actOnTask', 'startWorkflow', 'updateField'] as const;
export type WriteOperation = (typeof WRITES)[number];

/** A source with its secrets opened. */
export interface Source<Config = unknown, Credentials = unknown> {
  id: number;
  config: Config;
  credentials: Credentials;
}

/** What a source with certain settings can do. */
export interface Abilities {
  /** The host port's writes that its engine takes. */
  writes: WriteOperation[];
  links?: SourceBrief['links'];
  /** The zone of the engine's times that have no offset. */
  timeZone?: string;
  /** Set if the engine is polled, and does not post its events. */
  pollMs?: number;
  /** The permissions that its users' tokens can bring. Whoever saves the source must have them all. */
  grants?: Permission[];
}

export interface SourceType<Config = unknown, Credentials = unknown> extends Description {
  /** A source's `type`. It is stored, so it must never change. */
  name: string;
  label: Label;
  abilities(config: Config, credentials: Credentials): Abilities;
  /** Whether a token looks like one that such an engine gives its users. It proves nothing. */
  mayHaveIssued?(token: string): boolean;
  open(source: Source<Config, Credentials>, api: EngineApi): Engine;
}

/** A write that returns has taken effect. It throws a `HostRefusal` if nothing has, or else what `api` threw. */
type Writes = {
  [Operation in WriteOperation]?: (
    input: HostOperations[Operation]['input'],
    write: Write,
  ) => Promise<HostOperations[Operation]['reply']>;
};

/** An engine has either `receive` or `watch`. */
export interface Engine extends Writes {
  /** Tries each thing that the source needs. */
  test(): Promise<Check[]>;
  getInstance(instanceId: string): Promise<object | null>;
  /** Verifies a request from the engine, or throws a `BusError`. True if its body is an event to publish. */
  receive?(body: string, headers: Headers): boolean;
  /** For a polled engine. Asked once, so that the time of connecting is the engine's own. */
  readClockAheadMs?(): Promise<number>;
  /** `cursor` is the last one that a watcher gave, if any. */
  watch?(connectedAt: Date, cursor: unknown): Watcher;
  /** A page of the instances that began in a period. */
  listPast(period: { since: Date; until: Date }, cursor: unknown): Promise<PastPage>;
  listRecent(): Promise<string[]>;
  readHistory(instanceId: string): Promise<History>;
  /** Whether it issued the token, as far as it can tell without showing the token to anyone. */
  hasIssued?(token: string): Promise<boolean | undefined>;
  /** Asks the engine whose token this is. Undefined if it is nobody's any more. */
  identify?(token: string): Promise<EngineUser | undefined>;
}

export interface Check {
  name: string;
  /** What is missing, and how to mend it. */
  problem?: Text;
}

export interface Watcher {
  /** Gives the instances that have changed since its last answer. If it throws, it has forgotten nothing. */
  findChanges(): Promise<{ instanceIds: string[]; cursor: unknown; hasMore: boolean }>;
}

export interface PastPage {
  instanceIds: string[];
  /** Undefined after the last page. */
  cursor: unknown;
  /** How many instances come after this page, if the engine can say. */
  left?: number;
}

export interface PastEvent extends Record<string, unknown> {
  /** Names what happened, within its instance, and is the same at every look. The event's id is made from it. */
  key: string;
  at: number;
  type: string;
}

export interface History {
  /** In order, each as it would be published, but for `key` and `at` in place of `eventId` and `occurredAt`. */
  events: PastEvent[];
  /** The instance has changed since in a way that no event tells, so it is to be read. */
  isAhead?: boolean;
  /** When it last changed. If that was before the source was connected, the reading is imported too. */
  changedAt?: number;
  /** Why an event is missing. The instance is tried again until it has none. */
  problem?: string;
}

export interface EngineUser {
  id: string;
  name: string;
  tenantId?: string;
  permissions: string[];
  expiresAt?: Date;
}
