// The automation_action job. The transaction that settles one action enqueues what comes next.
import type { Queryable, Writable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import { hostQueues } from '../host/gates.ts';
import type { JobType, SettledJob } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { type ActionParts, runAction } from './actions.ts';
import type { Chains } from './chain.ts';
import { type Run, readRun } from './run.ts';
import { renderValue } from './template.ts';

export function automationJobType(parts: ActionParts, chains: Chains): JobType {
  return {
    name: 'automation_action',
    pool: 'sends',
    queues: () => ['automation_action', ...hostQueues(parts.host, 'startWorkflow', 'updateField')],
    async prepare(jobs) {
      const runs = await Promise.all(jobs.map((job) => readRun(parts.ledger.db, job.id)));
      return (job, mayStart) => runAction({ ...parts, job, mayStart, run: runs[jobs.indexOf(job)] as Run });
    },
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
  const run = await readRun(tx, job.id, sql`for update of chain`);
  const { chain, action, ruleIndex, actionIndex } = run;
  if (status === 'success') await keepResult(tx, run, job.id, outcome?.result);

  const ruleGoesOn = status === 'success' || (status !== 'cancelled' && action.onFailure === 'continue');
  if (ruleGoesOn && chain.rules[ruleIndex]?.actions[actionIndex + 1]) {
    await chains.enqueue(tx, chain, ruleIndex, actionIndex + 1);
  } else await chains.enqueue(tx, chain, ruleIndex + 1, 0);
}

/** Makes what an action did visible to those that come after it. */
async function keepResult(
  tx: Queryable,
  { chain, action, variables }: Run,
  jobId: number,
  startedId: string | undefined,
): Promise<void> {
  if (startedId) {
    await tx.query(
      sql`update zenith_bus.automation_runs set target_instance_id = ${startedId} where job_id = ${jobId}`,
    );
  }
  if (action.type !== 'updateField') return;
  chain.updatedFields = stringifyExact({
    ...(parseExact(chain.updatedFields) as object),
    ...(renderValue(action.fields, variables) as object),
  });
  await tx.query(
    sql`update zenith_bus.automation_chains set updated_fields = ${chain.updatedFields}
        where event_seq = ${chain.eventSeq}`,
  );
}
