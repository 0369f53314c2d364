// The business bridge: an instance with a bizType reports its results to the module that owns that business.
import { showHostId, showTenant } from '../api/fields.ts';
import { unique } from '../base/collections.ts';
import { DeadlinePassed, withDeadline } from '../base/deadline.ts';
import { messageOf } from '../base/errors.ts';
import type { Database, Queryable } from '../db/database.ts';
import { cleanText, sql } from '../db/sql.ts';
import { readBodies } from '../events/bodies.ts';
import { type DispatchedEvent, instanceKey } from '../events/dispatched.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import { hostGate, hostQueues, isProvided } from '../host/gates.ts';
import type { HostCall, HostPort, InstanceResult } from '../host/host.ts';
import { enqueueJobs, type NewJob } from '../jobs/enqueue.ts';
import { saveGate } from '../jobs/gates.ts';
import type { ClaimedJob, JobType } from '../jobs/job.ts';
import { parseExact } from '../json/parse.ts';
import { toPlain } from '../json/raw.ts';
import { failure, type Outcome } from '../outbound/outcome.ts';
import type { Subscriber } from './subscriber.ts';

const MAX_CALLS_IN_FLIGHT = 16;

const HANDLER_NAMES = {
  created: 'onCreated',
  approved: 'onApproved',
  rejected: 'onRejected',
  withdrawn: 'onWithdrawn',
  returned: 'onReturned',
} as const;

/** A handler may be called again for the same event, so it must be idempotent by `event.eventId`. */
export type ResultHandlers = {
  [Result in InstanceResult as (typeof HANDLER_NAMES)[Result]]?: (
    event: WorkflowEvent<`instance.${Result}`>,
    call: HostCall,
  ) => unknown;
};

interface Payload {
  bizType: string;
  bizId: string | null;
  result: InstanceResult;
  toHost: boolean;
  instance: string;
}

const handlerGate = (bizType: string): string => `bridge:${bizType}`;
const resultIn = ({ type }: DispatchedEvent): InstanceResult => type.slice('instance.'.length) as InstanceResult;

export class Bridge implements Subscriber {
  readonly name = 'bridge';
  readonly patient = true;
  /** Instances with a handler still running, perhaps past its deadline. A later result must not overtake it. */
  readonly #busy = new Set<string>();
  readonly #handlers = new Map<string, ResultHandlers>();

  constructor(
    private readonly db: Database,
    private readonly host: HostPort,
    private readonly timeoutMs: number,
    private readonly retryBaseMs: number,
  ) {}

  serve(bizType: string, handlers: ResultHandlers): void {
    this.#handlers.set(bizType, { ...this.#handlers.get(bizType), ...handlers });
  }

  /** Tells the other processes what this one serves, so that they make jobs for it even while it is down. */
  async recordHandlers(): Promise<void> {
    for (const [bizType, handlers] of this.#handlers) {
      const key = handlerGate(bizType);
      const results = Object.entries(HANDLER_NAMES).flatMap(([result, name]) => (handlers[name] ? [result] : []));
      await saveGate(this.db, {
        key,
        name: bizType,
        queue: key,
        repeat: 'deduplicated',
        maxConcurrency: MAX_CALLS_IN_FLIGHT,
      });
      await this.db.query(
        sql`insert into zenith_bus.bridge_handlers select ${bizType}, unnest(${results}::text[]) on conflict do nothing`,
      );
    }
  }

  wants({ type, instance }: DispatchedEvent): boolean {
    return type.startsWith('instance.') && Boolean(instance?.bizType);
  }

  async write(tx: Queryable, events: DispatchedEvent[]): Promise<void> {
    const bizTypeOf = (event: DispatchedEvent): string => cleanText(event.instance?.bizType ?? '');
    const served = await tx.query<{ bizType: string; result: string }>(
      sql`select * from zenith_bus.bridge_handlers where biz_type = any (${unique(events.map(bizTypeOf))})`,
    );
    const hostServes = await isProvided(tx, 'workflowResult');

    const jobs = events.flatMap((event): NewJob[] => {
      const [bizType, result] = [bizTypeOf(event), resultIn(event)];
      // All of a bizType's results go one way, so that they stay in order.
      const handled = served.filter((row) => row.bizType === bizType);
      const toHost = handled.length === 0;
      if (toHost ? !hostServes : !handled.some((row) => row.result === result)) return [];
      const gate = toHost ? hostGate('workflowResult') : handlerGate(bizType);
      const payload: Payload = {
        bizType,
        bizId: event.instance?.bizId ?? null,
        result,
        toHost,
        instance: instanceKey(event),
      };
      const { tenantId, seq: eventSeq } = event;
      return [
        {
          jobType: 'bridge_call',
          gate,
          tenantId,
          eventSeq,
          idempotencyKey: 'bridge',
          orderKey: `${gate} ${instanceKey(event)}`,
          payload,
        },
      ];
    });
    await enqueueJobs(tx, jobs);
  }

  get jobType(): JobType {
    return {
      name: 'bridge_call',
      pool: 'sends',
      queues: () => [...hostQueues(this.host, 'workflowResult'), ...[...this.#handlers.keys()].map(handlerGate)],
      prepare: async (jobs) => {
        const bodies = await readBodies(this.db, jobs);
        return (job, mayStart) => this.#report(job, parseExact(bodies.get(job.eventSeq)?.body ?? 'null'), mayStart);
      },
    };
  }

  async #report(job: ClaimedJob, event: unknown, mayStart: () => boolean): Promise<Outcome> {
    const { bizType, bizId, result, toHost, instance } = job.payload as Payload;
    const { tenantId, operationKey } = job;
    const { timeoutMs } = this;
    if (toHost) {
      const input = { bizType, bizId: bizId && showHostId(bizId), result, event };
      const { outcome } = await this.host.call({
        operation: 'workflowResult',
        input,
        tenantId,
        operationKey,
        timeoutMs,
        mayStart,
      });
      // Nobody serves it after all, which is no reason to call a person or to hold the instance's later results.
      return outcome.errorCode === 'host_not_offered' ? { ...outcome, kind: 'skipped' } : outcome;
    }

    const name = HANDLER_NAMES[result];
    const handler = this.#handlers.get(bizType)?.[name] as ((event: unknown, call: HostCall) => unknown) | undefined;
    const later = (code: string, why: string): Outcome => ({
      ...failure('released', code, why),
      retryAfterMs: this.retryBaseMs,
    });
    if (!handler) return later('handler_missing', `This process has no ${name} for ${bizType}`);
    if (this.#busy.has(instance)) return later('handler_busy', 'An earlier call for this instance is still running');

    this.#busy.add(instance);
    try {
      await withDeadline(timeoutMs, async (signal) => {
        try {
          await handler(toPlain(event), { tenantId: showTenant(tenantId), operationKey, signal });
        } finally {
          this.#busy.delete(instance);
        }
      });
      return { kind: 'delivered' };
    } catch (error) {
      return failure(
        error instanceof DeadlinePassed ? 'unknown' : 'refused',
        'handler_failed',
        `${name} failed: ${messageOf(error)}`,
      );
    }
  }
}
