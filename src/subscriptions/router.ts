// Which subscriptions an event goes to.

import { NO_TENANT } from '../api/caller.ts';
import { bytesOf, findVersionsAt, loadVersions } from '../approvals/instances.ts';
import { FIRST_WAIT_MS, findHold, type WaitRules } from '../approvals/waiting.ts';
import { Cache } from '../base/cache.ts';
import { countWithin, groupBy, unique } from '../base/collections.ts';
import { Slice } from '../base/event-loop.ts';
import { MIB } from '../base/memory.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { EventRow } from '../events/accept.ts';
import { type DefinitionKey, definitionKey } from '../events/definitions.ts';
import { bitOf } from '../events/facts.ts';
import { type InstanceKey, instanceKey, type OpenedEvent } from '../events/opened.ts';
import type { FanOutPlan } from '../events/publish.ts';
import type { EventIdentity, NewJob } from '../jobs/enqueue.ts';
import { firstSend } from '../jobs/enqueue.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import { compileBody } from '../templates/body.ts';
import { FILTER_UNDECIDED, type FilterResult, Filters, partsOfFilter } from './filter.ts';
import type { SubscriptionRow } from './schema.ts';

export const DELIVERY_JOB = 'webhook_delivery';

const MAX_CACHED_BYTES = 16 * MIB;
const ROUTE_BYTES = 300;

type Route = Pick<
  SubscriptionRow,
  'id' | 'tenantId' | 'definitionId' | 'events' | 'ordering' | 'filter' | 'createdAt'
> & {
  /** The parts of the instance that its filter and its template read, as bits. */
  filterParts: number;
  templateParts: number;
};

/** One tenant's enabled subscriptions, by their `definitionId`. */
type Routes = Map<string | null, Route[]>;

export class Router {
  readonly #routes = new Cache<string, Routes>(MAX_CACHED_BYTES, (routes) =>
    [...routes.values()].flat().reduce((bytes, { filter }) => bytes + ROUTE_BYTES + (filter?.length ?? 0), 0),
  );

  constructor(
    private readonly db: Queryable,
    private readonly waitRules: WaitRules,
  ) {}

  /**
   * One delivery job for each subscription that an event matches, by the configuration at `version` or later.
   * It stops after the event with which the jobs reach `maxJobs`, or the instances that filters need grow large.
   * `count` says how many events that was.
   */
  async deliveriesOf(
    given: OpenedEvent[],
    version: string,
    maxJobs: number,
  ): Promise<{ count: number; deliveries: NewJob[] }> {
    const findRoutes = await this.#readRoutes(given, version);
    const routesOf = (event: OpenedEvent): Route[] => (event.fact.imported ? [] : findRoutes(event));
    const lacks = ({ fact }: OpenedEvent, parts: number): boolean => (parts & ~(fact.instance?.carries ?? 0)) !== 0;
    // Filters may drop most of them, but each still takes its time.
    const fitting = given.slice(
      0,
      countWithin(given, 10 * maxJobs, (event) => routesOf(event).length),
    );
    const versions = await findVersionsAt(
      this.db,
      fitting.filter((event) => routesOf(event).some(({ filterParts }) => lacks(event, filterParts))),
    );
    const bytesAt = ({ seq }: OpenedEvent): number => bytesOf(versions.get(seq) ?? { sources: {} });
    const events = versions.size > 0 ? fitting.slice(0, countWithin(fitting, MIB, bytesAt)) : fitting;
    const parse = await loadVersions(
      this.db,
      events.flatMap(({ seq }) => versions.get(seq) ?? []),
    );

    const [filters, slice] = [new Filters(), new Slice()];
    const deliveries: NewJob[] = [];
    let count = 0;
    for (const event of events) {
      if (deliveries.length >= maxJobs) break;
      count += 1;
      const version = versions.get(event.seq);
      if (version && slice.isOver(bytesAt(event))) await slice.next(event.tenantId);
      const instance = version ? parse(version) : event.value.instance;
      for (const route of routesOf(event)) {
        if (route.filter && slice.isOver()) await slice.next(event.tenantId);
        const hold = findHold(version, route.filterParts, this.waitRules);
        const result = hold ? { hold } : filters.check(route.filter, event.value, instance);
        if (result) deliveries.push(this.#deliveryOf(route, event, event.fact.instance?.carries ?? 0, result));
      }
    }
    return { count, deliveries };
  }

  /**
   * The same jobs, for events that are about to be stored, from the subscriptions in memory. Each job's `eventSeq` is its
   * event's position, from 1. Undefined if that would take a read, a filter, an order or more than `maxJobs`.
   */
  deliveriesAtPublish(events: EventRow[], maxJobs: number): FanOutPlan | undefined {
    const { version } = this.#routes;
    const routesOfTenant = (tenantId: string): Routes | undefined => this.#routes.peek(version, tenantId);
    if (!routesOfTenant(NO_TENANT) || !events.every(({ tenantId }) => routesOfTenant(tenantId))) return undefined;
    const routesOf = routeFinder(routesOfTenant);

    const deliveries: NewJob[] = [];
    for (const [index, row] of events.entries()) {
      const { tenantId, instanceId, eventId, sourceId } = row;
      const event = { tenantId, instanceId, eventId, sourceId, seq: index + 1, sameKeysBefore: null };
      for (const route of row.imported ? [] : routesOf(row)) {
        // Only dispatch keeps two processes from fanning out one instance at the same moment.
        if (route.filter || route.ordering === 'instance' || deliveries.length === maxJobs) return undefined;
        deliveries.push(this.#deliveryOf(route, event, row.carries, true));
      }
    }
    return { version, deliveries };
  }

  #deliveryOf(
    route: Route,
    event: EventIdentity & InstanceKey & { seq: number; sourceId?: number },
    carries: number,
    result: FilterResult,
  ): NewJob {
    const job = firstDelivery(route, event, result);
    if (route.ordering === 'instance') job.orderKey = orderKeyOf(job, event);
    // Spares the attempt that would only find that it must wait.
    const awaitsReading =
      route.templateParts & ~carries && !(carries & bitOf('formData')) && this.waitRules.isReadable(event);
    const isHeld = typeof result === 'object' && 'hold' in result;
    if (isHeld || awaitsReading) job.delayMs = Math.min(FIRST_WAIT_MS, this.waitRules.retryBaseMs);
    return job;
  }

  async #readRoutes(events: OpenedEvent[], version: string): Promise<RouteFinder> {
    const tenantIds = [NO_TENANT, ...events.map((event) => event.tenantId)];
    const byTenant = await this.#routes.read(version, tenantIds, async (missing) => {
      const rows = await this.db.query<Route & Pick<SubscriptionRow, 'bodyFormat' | 'bodyTemplate'>>(sql`
        select id, tenant_id, definition_id, events, ordering, filter, body_format, body_template, created_at from zenith_bus.subscriptions
        where enabled and tenant_id = any (${missing})`);
      const routes = rows.map(({ bodyFormat, bodyTemplate, ...row }) => ({
        ...row,
        filterParts: partsOfFilter(row.filter),
        templateParts: compileBody({ bodyFormat, bodyTemplate })?.parts ?? 0,
      }));
      const own = groupBy(routes, (row) => row.tenantId);
      return new Map(missing.map((id) => [id, groupBy(own.get(id) ?? [], (row) => row.definitionId)]));
    });
    return routeFinder((tenantId) => byTenant.get(tenantId));
  }
}

/** Finds an event's subscriptions, the oldest first. */
type RouteFinder = (event: DefinitionKey & { type: string }) => Route[];

function routeFinder(routesOfTenant: (tenantId: string) => Routes | undefined): RouteFinder {
  const found = new Map<string, Route[]>();
  return ({ tenantId, definitionId, type }) => {
    const key = `${type} ${definitionKey({ tenantId, definitionId })}`;
    const routes =
      found.get(key) ??
      unique([NO_TENANT, tenantId])
        .flatMap((owner) => [null, definitionId].flatMap((id) => routesOfTenant(owner)?.get(id) ?? []))
        .filter((route) => route.events.some((each) => each === type))
        .sort((a, b) => a.id - b.id);
    found.set(key, routes);
    return routes;
  };
}

export function orderKeyOf({ gate }: NewJob, event: InstanceKey): string {
  return `${gate} ${instanceKey(event)}`;
}

/** The job belongs to the subscription's owner, who for a platform subscription is not the event's. */
export function deliveryJob(
  { id: subscriptionId, tenantId }: { id: number; tenantId: string },
  eventSeq: number,
): NewJob {
  const gate = subscriptionGate(subscriptionId);
  return { jobType: DELIVERY_JOB, gate, tenantId, eventSeq, subscriptionId, idempotencyKey: gate, doubt: undefined };
}

export function firstDelivery(
  subscription: Pick<Route, 'id' | 'tenantId' | 'createdAt'>,
  event: EventIdentity & { seq: number },
  passes: FilterResult,
): NewJob {
  const job = deliveryJob(subscription, event.seq);
  if (passes !== true) job.payload = FILTER_UNDECIDED;
  return Object.assign(job, firstSend(event, job.gate, subscription.createdAt.getTime()));
}
