// The automation_action job. The transaction that settles one action enqueues what comes next.

import type { Budget } from '../base/budget.ts';
import { nextSlice } from '../base/event-loop.ts';
import type { Queryable, Writable } from '../db/database.ts';
import { one } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { hostQueues } from '../host/gates.ts';
import { withMemory } from '../jobs/attempt.ts';
import type { JobType, SettledJob } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { beforeSending } from '../outbound/outcome.ts';
import { renderValue } from '../templates/render.ts';
import { RenderError, tryRender } from '../templates/rendering.ts';
import { runAction } from './actions.ts';
import type { Chains } from './chain.ts';
import type { ActionDeps } from './context.ts';
import { lockChainPosition, measureRuns, readRun } from './run.ts';
import type { Action } from './schema.ts';
import { confirmWebhook } from './webhook.ts';

export function automationJobType(deps: ActionDeps, chains: Chains, sends: Budget): JobType {
  return {
    name: 'automation_action',
    pool: 'sends',
    queues: () => ['automation_action', ...hostQueues(deps.host, 'startWorkflow', 'updateField')],
    async prepare(jobs) {
      const { db } = deps.ledger;
      const sizes = await measureRuns(
        db,
        jobs.map((job) => job.id),
      );
      const sendBody = await deps.bodies.prepare(jobs);
      return (job, mayStart) =>
        withMemory(sends, job, sizes.get(job.id) ?? 0, async (shrinkTo) => {
          const run = await beforeSending(readRun(db, job.id, () => nextSlice(job.tenantId)));
          function onRendered(bytes: number): void {
            // Drop the parsed form before the send: it may take twenty times the memory of its text, and the receiver
            // may be slow.
            Object.assign(run.variables, { event: {}, instance: {}, formData: {} });
            shrinkTo(run.keptBytes + 2 * bytes);
          }
          return runAction({ ...deps, job, mayStart, run, onRendered, sendBody });
        });
    },
    askIfApplied: async (question) => confirmWebhook(await readRun(deps.ledger.db, question.id), question, deps),
    async onSettled(tx, settled) {
      // Each call locks a chain. Locking in the order of events prevents deadlocks.
      for (const ended of settled.toSorted((a, b) => (a.job.eventSeq ?? 0) - (b.job.eventSeq ?? 0))) {
        await advanceChain(tx, chains, ended);
      }
    },
  };
}

async function advanceChain(tx: Writable, chains: Chains, { job, status, outcome }: SettledJob): Promise<void> {
  if (outcome?.kind === 'released') return;
  const { chain, action, ruleIndex, actionIndex } = await lockChainPosition(tx, job.id);
  if (status === 'success') await storeResult(tx, action, job.id, outcome?.result);

  const ruleContinues = status === 'success' || (status !== 'cancelled' && action.onFailure === 'continue');
  if (ruleContinues && chain.rules[ruleIndex]?.actions[actionIndex + 1]) {
    await chains.enqueue(tx, chain, ruleIndex, actionIndex + 1);
  } else await chains.enqueue(tx, chain, ruleIndex + 1, 0);
}

/** Stores the instance that an action started, or the fields that it updated, for the later actions to use. */
async function storeResult(tx: Queryable, action: Action, jobId: number, startedId: string | undefined): Promise<void> {
  if (startedId) {
    await tx.query(
      sql`update zenith_bus.automation_runs set target_instance_id = ${startedId} where job_id = ${jobId}`,
    );
  }
  if (action.type !== 'updateField') return;
  const { chain, variables, zone } = await readRun(tx, jobId);
  const isChain = sql`event_seq = ${chain.eventSeq}`;
  const { updatedFields } = await one<{ updatedFields: string }>(
    tx,
    sql`select updated_fields from zenith_bus.automation_chains where ${isChain}`,
  );
  // A person may resolve an action that was parked before its first rendering, so this may fail.
  const rendered = tryRender(() => renderValue(action.fields, variables, { zone }) as object);
  const update = rendered instanceof RenderError ? {} : rendered;
  const fields = stringifyExact({ ...(parseExact(updatedFields) as object), ...update });
  await tx.query(sql`update zenith_bus.automation_chains set updated_fields = ${fields} where ${isChain}`);
}
