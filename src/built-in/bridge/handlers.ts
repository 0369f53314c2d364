// The functions given to `bus.onWorkflowResult`.

import { DeadlinePassed } from '../../base/deadline.ts';
import { messageOf } from '../../base/errors.ts';
import type { Queryable } from '../../db/database.ts';
import { sql } from '../../db/sql.ts';
import type { WorkflowEvent } from '../../events/schema.ts';
import type { HostFunction } from '../../host/functions.ts';
import { callFunction } from '../../host/functions.ts';
import type { HostRules } from '../../host/gates.ts';
import { gateOfCalls } from '../../host/gates.ts';
import type { CallTerms, HostCall, InstanceResult } from '../../host/host.ts';
import { saveGate } from '../../jobs/gates.ts';
import type { Outcome } from '../../outbound/outcome.ts';
import { failure } from '../../outbound/outcome.ts';

const HANDLER_NAMES = {
  created: 'onCreated',
  approved: 'onApproved',
  rejected: 'onRejected',
  withdrawn: 'onWithdrawn',
  returned: 'onReturned',
} as const;

/** A handler that throws is called again for the same event, so it must be idempotent by `event.eventId`. */
export type ResultHandlers = {
  [Result in InstanceResult as (typeof HANDLER_NAMES)[Result]]?: (
    event: WorkflowEvent<`instance.${Result}`>,
    call: HostCall,
  ) => unknown;
};

/** The payload of a `bridge_call` job. */
export interface Report {
  bizType: string;

  result: InstanceResult;
  toHost: boolean;
  /** Nobody served it when it came. */
  unhandled?: boolean;
  /** The instance's key. */
  instance: string;
}

export function handlerGate(bizType: string): string {
  return `bridge:${bizType}`;
}

/** The results of these business types that some process, here or elsewhere, has ever had a handler for. */
export function readHandled(db: Queryable, bizTypes: string[]): Promise<Pick<Report, 'bizType' | 'result'>[]> {
  return db.query(sql`select * from zenith_bus.bridge_handlers where biz_type = any (${bizTypes})`);
}

/** From an object or an instance of a class. A misspelt name is refused, since its results would go unreported. */
function boundHandlers(given: ResultHandlers): ResultHandlers {
  const names = Object.values(HANDLER_NAMES);
  const bound = names.flatMap((name) => (given[name] ? [[name, given[name].bind(given)]] : []));
  const stray = methodNames(given).find((key) => /^on[A-Z]/.test(key) && !names.some((name) => name === key));
  if (!stray && bound.length > 0) return Object.fromEntries(bound);
  throw new TypeError(`${stray ? `There is no ${stray}. ` : ''}Give an object with any of ${names.join(', ')}.`);
}

function methodNames(object: object | null): string[] {
  if (!object) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(object));
  const methods = own.filter(([, { value }]) => typeof value === 'function').map(([name]) => name);
  return [...methods, ...methodNames(Object.getPrototypeOf(object))];
}

export class BridgeHandlers {
  readonly #byBizType = new Map<string, ResultHandlers>();
  /** Instances with a handler still running, perhaps past its deadline. A later result must not overtake it. */
  readonly #busy = new Set<string>();

  constructor(private readonly rules: HostRules) {}

  get queues(): string[] {
    return [...this.#byBizType.keys()].map(handlerGate);
  }

  add(bizType: string, handlers: ResultHandlers): void {
    const [known, added] = [this.#byBizType.get(bizType) ?? {}, boundHandlers(handlers)];
    const twice = Object.keys(added).find((name) => name in known);
    if (twice) throw new Error(`"${bizType}" already has an ${twice} handler.`);
    this.#byBizType.set(bizType, { ...known, ...added });
  }

  /** Tells the other processes what this one serves, so that they make jobs for it even while it is down. */
  async record(db: Queryable): Promise<void> {
    for (const [bizType, handlers] of this.#byBizType) {
      const key = handlerGate(bizType);
      const results = Object.entries(HANDLER_NAMES).flatMap(([result, name]) => (handlers[name] ? [result] : []));
      await saveGate(db, { ...gateOfCalls(key, this.rules), name: bizType });
      await db.query(sql`
        insert into zenith_bus.bridge_handlers select ${bizType}, unnest(${results}::text[]) on conflict do nothing`);
    }
  }

  async call({ bizType, result, instance }: Report, event: unknown, request: CallTerms): Promise<Outcome> {
    const name = HANDLER_NAMES[result];
    const handler = this.#byBizType.get(bizType)?.[name] as HostFunction | undefined;
    if (!handler) return this.#later('handler_missing', `This process has no ${name} for ${bizType}`);
    if (this.#busy.has(instance)) {
      return this.#later('handler_busy', 'An earlier call for this instance is still running');
    }

    this.#busy.add(instance);
    const run: HostFunction = async (input, call) => {
      try {
        await handler(input, call);
      } finally {
        this.#busy.delete(instance);
      }
    };
    try {
      await callFunction(run, event, request);
      return { kind: 'delivered' };
    } catch (error) {
      const kind = error instanceof DeadlinePassed ? 'unknown' : 'refused';
      return failure(kind, 'handler_failed', `${name} failed: ${messageOf(error)}`);
    }
  }

  #later(code: string, why: string): Outcome {
    return { ...failure('released', code, why), retryAfterMs: this.rules.retryBaseMs };
  }
}
