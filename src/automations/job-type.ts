// The automation_action job. The transaction that settles one action enqueues what comes next.

import type { Budget } from '../base/budget.ts';
import { nextSlice } from '../base/event-loop.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { hostQueues } from '../host/gates.ts';
import type { JobType, SettledJob } from '../jobs/job.ts';
import { withRoom } from '../jobs/room.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { beforeSending } from '../outbound/outcome.ts';
import { renderValue } from '../templates/render.ts';
import { RenderError } from '../templates/rendering.ts';
import type { Variables } from '../templates/variables.ts';
import { type ActionParts, runAction } from './actions.ts';
import type { Chains } from './chain.ts';
import { lockStep, measureRuns, readRun } from './run.ts';
import type { Action, ActionOf } from './schema.ts';
import { confirmWebhook } from './webhook.ts';

export function automationJobType(parts: ActionParts, chains: Chains, sends: Budget): JobType {
  return {
    name: 'automation_action',
    pool: 'sends',
    queues: () => ['automation_action', ...hostQueues(parts.host, 'startWorkflow', 'updateField')],
    async prepare(jobs) {
      const { db } = parts.ledger;
      const sizes = await measureRuns(
        db,
        jobs.map((job) => job.id),
      );
      const sent = await parts.bodies.measure(jobs);
      return (job, mayStart) =>
        withRoom(sends, job, sizes.get(job.id) ?? 0, async (shrinkTo) => {
          const run = await beforeSending(readRun(db, job.id, () => nextSlice(job.tenantId)));
          function rendered(bytes: number): void {
            // The parsed form may be twenty times its text, and the receiver may take long.
            Object.assign(run.variables, { event: {}, instance: {}, formData: {} });
            shrinkTo(run.keptBytes + 2 * bytes);
          }
          return runAction({ ...parts, job, mayStart, run, rendered, hasSentBody: sent.has(job.id) });
        });
    },
    askIfApplied: async (question) => confirmWebhook(await readRun(parts.ledger.db, question.id), question, parts),
    async onSettled(tx, settled) {
      // In one order, since each locks its chain.
      for (const each of settled.toSorted((a, b) => (a.job.eventSeq ?? 0) - (b.job.eventSeq ?? 0))) {
        await advance(tx, chains, each);
      }
    },
  };
}

async function advance(tx: Writable, chains: Chains, { job, status, outcome }: SettledJob): Promise<void> {
  if (outcome?.kind === 'released') return;
  const { chain, action, ruleIndex, actionIndex } = await lockStep(tx, job.id);
  if (status === 'success') await keepResult(tx, action, job.id, outcome?.result);

  const ruleGoesOn = status === 'success' || (status !== 'cancelled' && action.onFailure === 'continue');
  if (ruleGoesOn && chain.rules[ruleIndex]?.actions[actionIndex + 1]) {
    await chains.enqueue(tx, chain, ruleIndex, actionIndex + 1);
  } else await chains.enqueue(tx, chain, ruleIndex + 1, 0);
}

/** A person may resolve an action that was parked before it was ever rendered. */
function renderUpdate({ fields }: ActionOf<'updateField'>, variables: Variables, zone: string): object | undefined {
  try {
    return renderValue(fields, variables, { zone }) as object;
  } catch (error) {
    if (error instanceof RenderError) return undefined;
    throw error;
  }
}

/** Makes what an action did visible to those that come after it. */
async function keepResult(tx: Queryable, action: Action, jobId: number, startedId: string | undefined): Promise<void> {
  if (startedId) {
    await tx.query(
      sql`update zenith_bus.automation_runs set target_instance_id = ${startedId} where job_id = ${jobId}`,
    );
  }
  if (action.type !== 'updateField') return;
  const { chain, variables, zone } = await readRun(tx, jobId);
  const theChain = sql`event_seq = ${chain.eventSeq}`;
  const { soFar } = await one<{ soFar: string }>(
    tx,
    sql`select updated_fields as so_far from zenith_bus.automation_chains where ${theChain}`,
  );
  const fields = stringifyExact({ ...(parseExact(soFar) as object), ...(renderUpdate(action, variables, zone) ?? {}) });
  await tx.query(sql`update zenith_bus.automation_chains set updated_fields = ${fields} where ${theChain}`);
}
