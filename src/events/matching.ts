// Which events a subscription or a bot route asks for.
import { NO_TENANT } from '../api/caller.ts';
import { unique } from '../base/collections.ts';
import { type Sql, sql } from '../db/sql.ts';
import type { EventType } from './types.ts';

export interface EventFilter {
  /** The platform's matches every tenant. */
  tenantId: string;
  /** Null matches every definition. */
  definitionId: string | null;
  events: EventType[];
}

type Matched = Record<'tenantId' | 'definitionId' | 'type', string>;

/** The condition for the enabled rows that might match one of these events. */
export function couldMatch(events: Matched[]): Sql {
  return sql`
    enabled and tenant_id = any (${unique([NO_TENANT, ...events.map((event) => event.tenantId)])})
    and (definition_id is null or definition_id = any (${unique(events.map((event) => event.definitionId))}))
    and events && ${unique(events.map((event) => event.type))}`;
}

export function matches({ tenantId, definitionId, events }: EventFilter, event: Matched): boolean {
  return (
    (tenantId === NO_TENANT || tenantId === event.tenantId) &&
    (definitionId === null || definitionId === event.definitionId) &&
    events.includes(event.type as EventType)
  );
}
