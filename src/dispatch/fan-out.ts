// The first commit of a dispatch: the jobs that an event must cause.
import type { Chains } from '../automations/chain.ts';
import { Batcher } from '../base/batcher.ts';
import { countWithin, unique } from '../base/collections.ts';
import { one, type Queryable, type Writable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { sql, toJson } from '../db/sql.ts';
import { DISPATCH_JOB, type PlanFanOut } from '../events/publish.ts';
import { blamesJob } from '../jobs/attempt.ts';
import type { Claim, Offer } from '../jobs/claim.ts';
import type { NewJob } from '../jobs/enqueue.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import { atPositions, claimArguments, type Ledger } from '../jobs/ledger.ts';
import type { Worker } from '../jobs/worker.ts';
import { DELIVERY_JOB, type Router } from '../subscriptions/router.ts';
import { IN_ORDER, type OpenedJob } from './open.ts';

/** A commit stops growing at this many rows, which keeps it short for the tenants that wait for the next. */
const MAX_ROWS = 2_000;

export interface FanOutDeps {
  ledger: Ledger;
  worker: Worker;
  router: Router;
  chains: Chains;
}

/** Some of one tenant's events, with the jobs that they must cause. */
interface Plan {
  items: OpenedJob[];
  deliveries: NewJob[];
  /** What their automations will write, counted as rows. Zero if no rule can match. */
  ruleRows: number;
  /** The cache version to check, unless all was read after the fan-out began. */
  version: string | undefined;
}

/** See fan-out.sql. */
interface Reply {
  currentVersion?: string;
  done?: number[];
  freed?: boolean;
  claim: Claim | null;
}

/** The jobs whose fan-out is done, unless the configuration has moved on to another version. */
type Committed = { done: Set<ClaimedJob>; currentVersion: string | undefined };

/** For events whose fan-out needs nothing but themselves, and so can share the commit of their publish. */
export function planAtPublish({ router, chains }: Pick<FanOutDeps, 'router' | 'chains'>): PlanFanOut {
  return (events) => {
    const plan = router.deliveriesAtPublish(events, MAX_ROWS);
    return plan && !events.some((event) => chains.mayMatch(event, plan.version)) ? plan : undefined;
  };
}

/** Each tenant's events are matched apart, since its filters may be slow. The commits are shared. */
export class FanOut {
  readonly #tenants = new Map<string, { planning: Batcher<OpenedJob, boolean>; items: number }>();
  readonly #committing = new Batcher<Plan, Committed>((plans) => this.#commit(plans), {
    blamesItem: blamesJob,
    weigh: ({ items, deliveries, ruleRows }) => items.length + deliveries.length + ruleRows,
    maxWeight: MAX_ROWS,
  });

  constructor(private readonly deps: FanOutDeps) {}

  /** Gives true once the event is fanned out, or false if an earlier event of its instance must go first. */
  async add(item: OpenedJob): Promise<boolean> {
    const { tenantId } = item.job;
    const own = this.#tenants.get(tenantId) ?? {
      planning: new Batcher((items) => this.#run(items), IN_ORDER),
      items: 0,
    };
    this.#tenants.set(tenantId, own);
    own.items += 1;
    try {
      return await own.planning.add(item);
    } finally {
      own.items -= 1;
      if (own.items === 0) this.#tenants.delete(tenantId);
    }
  }

  async #run(items: OpenedJob[]): Promise<boolean[]> {
    let version = items.at(-1)?.job.cacheVersion ?? '';
    for (let isFirstTry = true; ; isFirstTry = false) {
      const plan = await this.#plan(items, version);
      const { done, currentVersion } = await this.#committing.add({
        ...plan,
        version: isFirstTry ? version : undefined,
      });
      if (!currentVersion) return plan.items.map(({ job }) => done.has(job));
      version = currentVersion;
    }
  }

  /** For as many of the first items as one commit can take. */
  async #plan(items: OpenedJob[], version: string): Promise<Omit<Plan, 'version'>> {
    const { router, chains } = this.deps;
    const events = items.map(({ event }) => event);
    const rowsOf = await chains.weigh(events, version);
    const fitting = events.slice(0, countWithin(events, MAX_ROWS, rowsOf));
    const { count, deliveries } = await router.deliveriesOf(fitting, version, MAX_ROWS);
    const ruleRows = events.slice(0, count).reduce((rows, event) => rows + rowsOf(event), 0);
    return { items: items.slice(0, count), deliveries, ruleRows };
  }

  async #commit(plans: Plan[]): Promise<Committed[]> {
    const { ledger, worker, chains } = this.deps;
    const [items, deliveries] = [plans.flatMap((plan) => plan.items), plans.flatMap((plan) => plan.deliveries)];
    const versions = unique(plans.flatMap((plan) => plan.version ?? []));
    const commit = async (db: Queryable, offer?: Offer): Promise<Reply> => {
      const { reply } = await one<{ reply: Reply }>(
        db,
        sql`select ${fn('fan_out')}(
          ${claimArguments(items.map(({ job }) => job))}, ${toJson(deliveries)}, ${versions}, ${offer && toJson(offer)}) as reply`,
      );
      return reply;
    };
    // With no offer, since the gates' locks would be held while the chains are written.
    const commitWithChains = async (tx: Writable): Promise<Reply> => {
      const reply = await commit(tx);
      await chains.freeze(
        tx,
        atPositions(items, reply.done ?? []).map(({ event }) => event),
      );
      if (deliveries.length > 0) tx.signal(DELIVERY_JOB);
      return reply;
    };

    const reply = plans.some((plan) => plan.ruleRows > 0)
      ? await ledger.db.transaction(commitWithChains)
      : await worker.makeJobs(DELIVERY_JOB, deliveries, (offer) => commit(ledger.db, offer));
    if (reply.freed) ledger.db.signal(DISPATCH_JOB);
    const done = new Set(atPositions(items, reply.done ?? []).map(({ job }) => job));
    return plans.map(() => ({ done, currentVersion: reply.currentVersion }));
  }
}
