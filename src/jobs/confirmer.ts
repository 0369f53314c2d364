import { platformCaller } from '../api/caller.ts';
import type { Log } from '../base/log.ts';
import { Poller } from '../base/loop.ts';
import { POLL_MS } from '../db/signals.ts';
import { milliseconds, sql } from '../db/sql.ts';
import { isParentAtHand } from './gates.ts';
import type { Question } from './job.ts';
import type { Ledger } from './ledger.ts';
import { repairJobs, resolve, retry } from './repair.ts';

const MAX_ASKS = 8;
const MAX_ASKS_IN_FLIGHT = 32;
const MAX_ASKS_PER_TENANT = 16;
const MAX_POLL_MS = 5_000;
const RECEIVER = platformCaller('the receiver, through confirmUrl');

/** Settles unconfirmed jobs by asking receivers that offer a `confirmUrl`, as a person otherwise would. */
export class Confirmer extends Poller<Question> {
  /** The questions that await an answer. */
  readonly #asking = new Set<Question>();

  constructor(
    private readonly ledger: Ledger,
    log: Log,
  ) {
    super(
      'Asking receivers to confirm',
      Math.min(Math.max(ledger.settings.retryBaseMs, POLL_MS), MAX_POLL_MS),
      MAX_ASKS_IN_FLIGHT,
      log,
    );
  }

  /**
   * Counts each ask before it is made, so that no two workers make the same one. The tenant with the fewest out goes
   * first. A job gets at most `max_attempts` generations, or a receiver that always fails and always says
   * "not applied" would be sent to for ever. Only a person's `askAgain` gives it more.
   */
  protected claim(limit: number): Promise<Question[]> {
    const base = milliseconds(this.ledger.settings.retryBaseMs);
    // A due time further off than the whole wait means that the clock went back, and counts as due.
    const isDue = sql`asks.due_at not between now() and clock_timestamp() + 2 ^ asks.asked * ${base}`;
    return this.ledger.db.query(sql`
      with waiting as (
        select job.id, job.job_type, job.tenant_id,
          row_number() over (partition by job.tenant_id order by job.id)
            + cardinality(array_positions(${[...this.#asking].map(({ tenantId }) => tenantId)}::text[], job.tenant_id)) as share,
          job.generation, job.subscription_id, job.event_seq, job.operation_key
        from zenith_bus.gates gate
        join zenith_bus.job_queue job on job.gate = gate.key
        left join zenith_bus.confirmations asks on (asks.job_id, asks.generation) = (job.id, job.generation)
        where gate.confirms and gate.enabled and not gate.paused_by_hand and ${isParentAtHand(this.ledger.settings)}
          and job.dead_reason = 'unconfirmed' and (job.generation <= gate.max_attempts or asks.job_id is not null)
          and coalesce(asks.asked, 0) < ${MAX_ASKS} and coalesce(${isDue}, job.finished_at not between now() - ${base} and clock_timestamp())
          -- After a restore the job may have a new key, and the receiver's "not applied" would then prove nothing.
          and (job.doubt is distinct from 'other_key' or job.generation > 1)
      ), due as (
        select * from waiting where share <= ${MAX_ASKS_PER_TENANT} order by share, id limit ${limit}
      ), counted as (
        insert into zenith_bus.confirmations as asks (job_id, generation, asked, due_at)
        select id, generation, 1, now() + 2 * ${base} from due
        on conflict (job_id, generation) do update
        set asked = asks.asked + 1, due_at = now() + 2 ^ (asks.asked + 1) * ${base}
        where ${isDue}
        returning job_id
      )
      select id, job_type, tenant_id, generation, subscription_id, operation_key,
             (select event_id from zenith_bus.events where seq = event_seq)
      from counted join due on due.id = job_id`);
  }

  protected async run(question: Question): Promise<void> {
    const { id: jobId, jobType, generation } = question;
    this.#asking.add(question);
    const applied = await Promise.resolve(this.ledger.types.get(jobType)?.askIfApplied?.(question)).finally(() =>
      this.#asking.delete(question),
    );
    if (applied === undefined) return;
    // The answer applies only to the generation that we asked about, and only if the job is still parked.
    await repairJobs(
      this.ledger,
      RECEIVER,
      [jobId],
      applied ? resolve('The receiver said that it was applied') : retry(),
      (job) => (job.generation === generation && job.deadReason === 'unconfirmed' ? undefined : 'notUnconfirmed'),
    );
  }
}
