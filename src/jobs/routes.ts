import { z } from 'zod';
import { batchResult, byId, idBatch, storedText } from '../api/fields.ts';
import { pageOf, tenantQuery } from '../api/paging.ts';
import type { Permission } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { clusterChoice, clusterFailures, clusterResult, failureCluster, repairCluster } from './clusters.ts';
import type { Ledger } from './ledger.ts';
import { shownTo } from './quotes.ts';
import { onlyRepaired, type Refusal } from './refusals.ts';
import {
  askAgain,
  cancel,
  type LockedJob,
  type Repair,
  repairJobs,
  resolve,
  retry,
  sendNow,
  summarise,
} from './repair.ts';
import { countJobs, jobCount, readRuntimeStatus, runtimeStatus } from './statistics.ts';
import { getJob, jobDetail, jobQuery, jobView, listJobs, withDecisions } from './views.ts';

const BASE = '/api/workflows/engine/jobs';

export function jobRoutes(ledger: Ledger): Route[] {
  const { db } = ledger;
  return [
    route({
      method: 'GET',
      path: BASE,
      name: 'listJobs',
      summary: 'List jobs',
      access: 'workflow:job:view',
      query: jobQuery.extend({ jobType: z.enum([...ledger.types.keys()]).optional() }),
      reply: pageOf(jobView),
      async handle({ caller, query }) {
        const page = await listJobs(db, caller, query);
        return { ...page, list: await withDecisions(ledger, caller, page.list) };
      },
    }),
    route({
      method: 'GET',
      path: `${BASE}/summary`,
      name: 'countJobs',
      summary: 'Count jobs by type and status',
      access: 'workflow:job:view',
      query: tenantQuery,
      reply: z.array(jobCount),
      handle: ({ caller, query }) => countJobs(db, caller, query.tenantId),
    }),
    route({
      method: 'GET',
      path: `${BASE}/runtime-status`,
      name: 'getRuntimeStatus',
      summary: 'Workers, backlog, queue wait and failure rate',
      access: 'workflow:job:view',
      query: tenantQuery,
      reply: runtimeStatus,
      handle: ({ caller, query }) => readRuntimeStatus(db, caller, query.tenantId),
    }),
    route({
      method: 'GET',
      path: `${BASE}/failure-clusters`,
      name: 'listFailureClusters',
      summary: 'Dead jobs, grouped by target and cause',
      access: 'workflow:job:view',
      query: tenantQuery,
      reply: z.array(failureCluster),
      handle: async ({ caller, query }) =>
        (await clusterFailures(db, caller, query.tenantId)).map((cluster) => shownTo(caller, cluster)),
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}`,
      name: 'getJob',
      summary: 'A job with all its attempts',
      access: 'workflow:job:view',
      params: byId,
      reply: jobDetail,
      handle: async ({ caller, params }) =>
        (await withDecisions(ledger, caller, [await getJob(db, caller, params.id)]))[0] as z.input<typeof jobDetail>,
    }),
    ...repairRoutes(
      ledger,
      'retry',
      'Send a dead or cancelled job again, with new attempts',
      z.strictObject({}),
      (_, isSingle) => retry(undefined, isSingle),
    ),
    clusterRoute(ledger, 'ask', "Ask the receiver's confirmUrl again", z.strictObject({}), () => askAgain),
    ...repairRoutes(ledger, 'send-now', 'End the back-off of a job that will retry', z.strictObject({}), () => sendNow),
    ...repairRoutes(ledger, 'cancel', 'Stop a waiting, running or dead job', z.strictObject({}), () => cancel),
    ...repairRoutes(
      ledger,
      'resolve',
      'Record that an unconfirmed job did arrive',
      z.strictObject({ note: storedText(1000).min(1) }),
      ({ note }) => resolve(note),
    ),
  ];
}

const attemptCount = z
  .int()
  .min(0)
  .describe("The job's attemptCount as it was seen. A job that has had another is refused");

/** For each job's id, the `attemptCount` that its user saw. */
type Seen = Record<string, number | undefined>;

function unlessTriedSince(seen: Seen): (job: LockedJob) => Refusal | undefined {
  return ({ id, attemptCount }) => ((seen[id] ?? attemptCount) === attemptCount ? undefined : 'triedSince');
}

type Verb = 'retry' | 'send-now' | 'cancel' | 'resolve' | 'ask';

/** An answer of "not applied" sends the job again, so asking counts as a retry. */
function permissionFor(verb: Verb): Permission {
  return `workflow:job:${verb === 'send-now' || verb === 'ask' ? 'retry' : verb}`;
}

function clusterRoute<Body extends z.ZodObject>(
  ledger: Ledger,
  verb: Verb,
  summary: string,
  body: Body,
  repairFor: (body: z.output<Body>, isSingle: boolean) => Repair,
): Route {
  return route({
    method: 'POST',
    path: `${BASE}/failure-clusters/${verb}`,
    name: `${verb}FailureCluster`,
    summary: `${summary}, for each job of a cluster`,
    access: permissionFor(verb),
    body: clusterChoice.extend(body.shape),
    reply: clusterResult,
    handle: ({ caller, body: given }) =>
      repairCluster(ledger, caller, given as z.output<typeof clusterChoice>, repairFor(given as z.output<Body>, false)),
  });
}

/** Each repair has a route for one job, for a batch and, if it takes dead jobs, for a cluster. */
function repairRoutes<Body extends z.ZodObject>(
  ledger: Ledger,
  verb: Verb,
  summary: string,
  body: Body,
  repairFor: (body: z.output<Body>, isSingle: boolean) => Repair,
): Route[] {
  const name = verb === 'send-now' ? 'sendJobNow' : `${verb}Job`;
  const access = permissionFor(verb);
  return [
    ...(verb === 'send-now' ? [] : [clusterRoute(ledger, verb, summary, body, repairFor)]),
    route({
      method: 'POST',
      path: `${BASE}/batch-${verb}`,
      name: name.replace('Job', 'Jobs'),
      summary: `${summary}, for each of a batch`,
      access,
      body: idBatch.extend({ ...body.shape, attemptCounts: z.record(z.string(), attemptCount).optional() }),
      reply: batchResult,
      async handle({ caller, body: batch }) {
        const { ids, attemptCounts = {} } = batch as { ids: number[]; attemptCounts?: Seen };
        const repair = repairFor(batch as z.output<Body>, false);
        return summarise(await repairJobs(ledger, caller, ids, repair, unlessTriedSince(attemptCounts)));
      },
    }),
    route({
      method: 'POST',
      path: `${BASE}/{id}/${verb}`,
      name,
      summary,
      access,
      params: byId,
      body: body.extend({ attemptCount: attemptCount.optional() }),
      reply: jobDetail,
      async handle({ caller, params, body: input }) {
        const seen = { [params.id]: (input as { attemptCount?: number }).attemptCount };
        const repair = repairFor(input as z.output<Body>, true);
        const job = onlyRepaired(await repairJobs(ledger, caller, [params.id], repair, unlessTriedSince(seen)));
        return getJob(ledger.db, caller, job.id);
      },
    }),
  ];
}
