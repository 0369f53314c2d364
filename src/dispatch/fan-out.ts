// The first commit of a dispatch: the jobs that an event must cause.
import type { Chains } from '../automations/chain.ts';
import { one, type Queryable } from '../db/database.ts';
import { fn } from '../db/functions.ts';
import { sql, toJson } from '../db/sql.ts';
import { DISPATCH_JOB } from '../events/publish.ts';
import type { Claim, Offer } from '../jobs/claim.ts';
import { atPositions, claimsOf, type Ledger } from '../jobs/ledger.ts';
import type { Worker } from '../jobs/worker.ts';
import { DELIVERY_JOB, type Router } from '../subscriptions/router.ts';
import type { OpenedJob } from './open.ts';

export interface FanOutDeps {
  ledger: Ledger;
  worker: Worker;
  router: Router;
  chains: Chains;
}

/** See fan-out.sql. */
interface Reply {
  currentVersion?: string;
  done?: number[];
  freed?: boolean;
  claim: Claim | null;
}

/** Says of each item whether its fan-out is done. It is not if an earlier event of its instance has yet to be. */
export async function fanOut(deps: FanOutDeps, items: OpenedJob[]): Promise<boolean[]> {
  let reply = await fanOutUnder(deps, items, items.at(-1)?.job.cacheVersion ?? '', true);
  // What is read from now on is newer than the start of this fan-out, so it needs no second check.
  if (reply.currentVersion) reply = await fanOutUnder(deps, items, reply.currentVersion, false);
  if (reply.freed) deps.ledger.db.signal(DISPATCH_JOB);
  const done = new Set(reply.done);
  return items.map((_item, index) => done.has(index + 1));
}

async function fanOutUnder(
  { ledger, worker, router, chains }: FanOutDeps,
  items: OpenedJob[],
  version: string,
  checksVersion: boolean,
): Promise<Reply> {
  const events = items.map(({ event }) => event);
  const deliveries = await router.deliveriesOf(events, version);
  const commit = async (db: Queryable, offer?: Offer): Promise<Reply> => {
    const { reply } = await one<{ reply: Reply }>(
      db,
      sql`select ${fn('fan_out')}(
            ${claimsOf(items.map(({ job }) => job))}, ${toJson(deliveries)}, ${checksVersion ? version : null},
            ${offer && toJson(offer)}) as reply`,
    );
    return reply;
  };
  if (!(await chains.mayMatch(events, version))) {
    return worker.makeJobs(DELIVERY_JOB, deliveries.length, (offer) => commit(ledger.db, offer));
  }

  // With no offer, since the gates' locks would be held while the chains are written.
  return ledger.db.transaction(async (tx) => {
    const reply = await commit(tx);
    await chains.freeze(tx, atPositions(events, reply.done ?? []));
    if (deliveries.length > 0) tx.signal(DELIVERY_JOB);
    return reply;
  });
}
