// Which subscriptions an event goes to.
import { NO_TENANT } from '../api/caller.ts';
import { Cache } from '../base/cache.ts';
import { indexBy } from '../base/collections.ts';
import type { Queryable } from '../db/database.ts';
import { sql, toJson } from '../db/sql.ts';
import { type DefinitionKey, definitionKey } from '../events/definitions.ts';
import { instanceKey, isNewer, type OpenedEvent, versionOf } from '../events/dispatched.ts';
import { readLatestInstances } from '../events/instances.ts';
import type { NewJob } from '../jobs/enqueue.ts';
import { subscriptionGate } from '../jobs/gates.ts';
import { compileFilter, type Filter, type FilterResult, UNDECIDED } from './filter.ts';
import type { SubscriptionRow } from './schema.ts';

export const DELIVERY_JOB = 'webhook_delivery';

const MAX_CACHED_BYTES = 8 * 2 ** 20;
const ROUTE_BYTES = 300;

type Route = Pick<SubscriptionRow, 'id' | 'tenantId' | 'events' | 'ordering' | 'filter'>;

export class Router {
  /** The enabled subscriptions of each definition. */
  readonly #routes = new Cache<string, Route[]>(MAX_CACHED_BYTES, (routes) =>
    routes.reduce((bytes, { filter }) => bytes + ROUTE_BYTES + (filter?.length ?? 0), 0),
  );

  constructor(private readonly db: Queryable) {}

  /** One delivery job for each subscription that an event matches, by the configuration at `version` or later. */
  async deliveriesOf(events: OpenedEvent[], version: string): Promise<NewJob[]> {
    const definitions = indexBy<DefinitionKey, string>(events, definitionKey);
    const routes = await this.#routes.read(version, [...definitions.keys()], (missing) =>
      this.#readRoutes(missing.flatMap((key) => definitions.get(key) ?? [])),
    );
    const routesOf = (event: OpenedEvent): Route[] =>
      (routes.get(definitionKey(event)) ?? []).filter((route) => route.events.includes(event.type));

    const needInstance = events.filter(
      (event) => !event.writtenInstance && routesOf(event).some(({ filter }) => filter),
    );
    const latest = await readLatestInstances(this.db, needInstance);
    const filters = new Map<number, Filter>();
    const jobs: NewJob[] = [];
    for (const event of events) {
      const [key, written] = [instanceKey(event), event.writtenInstance];
      const known = latest.get(key);
      if (written && (!known || isNewer(versionOf(event), known))) latest.set(key, { written, ...versionOf(event) });

      for (const route of routesOf(event)) {
        const filter = filters.get(route.id) ?? compileFilter(route.filter);
        filters.set(route.id, filter);
        const passes = filter(event.value, written ?? known?.written);
        if (!passes) continue;
        const job = deliveryJob(route, event.seq, passes);
        if (route.ordering === 'instance') job.orderKey = `${job.gate} ${key}`;
        jobs.push(job);
      }
    }
    return jobs;
  }

  async #readRoutes(definitions: DefinitionKey[]): Promise<Map<string, Route[]>> {
    const wanted = definitions.map(({ tenantId, definitionId }) => ({ tenantId, definitionId }));
    const rows = await this.db.query<DefinitionKey & { routes: Route[] }>(sql`
      select wanted.*, to_json(array(
        select json_build_object('id', id, 'tenantId', tenant_id, 'events', events, 'ordering', ordering, 'filter', filter)
        from zenith_bus.subscriptions
        where enabled and tenant_id in (${NO_TENANT}, "tenantId") and (definition_id is null or definition_id = "definitionId")
        order by id)) as routes
      from json_to_recordset(${toJson(wanted)}) as wanted ("tenantId" text, "definitionId" text)`);
    return new Map(rows.map((row) => [definitionKey(row), row.routes]));
  }
}

/** The job belongs to the subscription's owner, who for a platform subscription is not the event's. */
export function deliveryJob(
  subscription: { id: number; tenantId: string },
  eventSeq: number,
  passes: FilterResult = true,
): NewJob {
  const gate = subscriptionGate(subscription.id);
  const { id: subscriptionId, tenantId } = subscription;
  const payload = passes === true ? undefined : UNDECIDED;
  return { jobType: DELIVERY_JOB, gate, tenantId, eventSeq, subscriptionId, idempotencyKey: gate, payload };
}
