// The functions given to `bus.onWorkflowResult`.

import { messageOf } from '../base/errors.ts';
import { DeadlinePassed } from '../base/time.ts';
import type { Queryable } from '../db/database.ts';
import { sql } from '../db/sql.ts';
import type { WorkflowEvent } from '../events/schema.ts';
import type { HostFunction } from '../host/functions.ts';
import { callHostFunction } from '../host/functions.ts';
import type { HostGateOptions } from '../host/gates.ts';
import { buildHostCallGate } from '../host/gates.ts';
import type { HostCall, HostCallOptions, InstanceResult } from '../host/host.ts';
import { saveGate } from '../jobs/gates.ts';
import type { Outcome } from '../outbound/outcome.ts';
import { failure } from '../outbound/outcome.ts';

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
export interface BridgePayload {
  /** The host is not told of a source's instance, though a handler is. */
  sourceId?: number;
  bizType: string;
  bizId?: string;
  result: InstanceResult;
  toHost: boolean;
  /** No handler and no host served this result when it was dispatched. */
  unhandled?: boolean;
  /** The instance's key. */
  instance: string;
}

export function handlerGate(bizType: string): string {
  return `bridge:${bizType}`;
}

/** The results of these business types for which any process has ever had a handler. */
export function readHandledResults(
  db: Queryable,
  bizTypes: string[],
): Promise<Pick<BridgePayload, 'bizType' | 'result'>[]> {
  return db.query(sql`select * from zenith_bus.bridge_handlers where biz_type = any (${bizTypes})`);
}

/**
 * Accepts a plain object or a class instance. A misspelt name is refused, because its results would never be reported.
 */
function bindHandlers(handlers: ResultHandlers): ResultHandlers {
  const names = Object.values(HANDLER_NAMES);
  const bound = names.flatMap((name) => (handlers[name] ? [[name, handlers[name].bind(handlers)]] : []));
  const unknownName = listMethodNames(handlers).find(
    (key) => /^on[A-Z]/.test(key) && !names.some((name) => name === key),
  );
  if (!unknownName && bound.length > 0) return Object.fromEntries(bound);
  throw new TypeError(
    `${unknownName ? `There is no ${unknownName}. ` : ''}Give an object with any of ${names.join(', ')}.`,
  );
}

function listMethodNames(object: object | null): string[] {
  if (!object) return [];
  const properties = Object.entries(Object.getOwnPropertyDescriptors(object));
  const methods = properties.filter(([, { value }]) => typeof value === 'function').map(([name]) => name);
  return [...methods, ...listMethodNames(Object.getPrototypeOf(object))];
}

export class BridgeHandlers {
  readonly #byBizType = new Map<string, ResultHandlers>();
  /**
   * Instances whose handler is still running, perhaps past its deadline. A later result must not overtake that call.
   */
  readonly #busy = new Set<string>();

  constructor(private readonly rules: HostGateOptions) {}

  get queues(): string[] {
    return [...this.#byBizType.keys()].map(handlerGate);
  }

  add(bizType: string, handlers: ResultHandlers): void {
    const [existing, added] = [this.#byBizType.get(bizType) ?? {}, bindHandlers(handlers)];
    const duplicate = Object.keys(added).find((name) => name in existing);
    if (duplicate) throw new Error(`"${bizType}" already has an ${duplicate} handler.`);
    this.#byBizType.set(bizType, { ...existing, ...added });
  }

  /**
   * Stores which results this process handles, so that other processes make jobs for them even while this one is down.
   */
  async record(db: Queryable): Promise<void> {
    for (const [bizType, handlers] of this.#byBizType) {
      const key = handlerGate(bizType);
      const results = Object.entries(HANDLER_NAMES).flatMap(([result, name]) => (handlers[name] ? [result] : []));
      await saveGate(db, { ...buildHostCallGate(key, this.rules), name: bizType });
      await db.query(sql`
        insert into zenith_bus.bridge_handlers select ${bizType}, unnest(${results}::text[]) on conflict do nothing`);
    }
  }

  async call({ bizType, result, instance }: BridgePayload, event: unknown, request: HostCallOptions): Promise<Outcome> {
    const name = HANDLER_NAMES[result];
    const handler = this.#byBizType.get(bizType)?.[name] as HostFunction | undefined;
    if (!handler) return this.#retryLater('handler_missing', `This process has no ${name} for ${bizType}`);
    if (this.#busy.has(instance)) {
      return this.#retryLater('handler_busy', 'An earlier call for this instance is still running');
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
      await callHostFunction(run, event, request);
      return { kind: 'delivered' };
    } catch (error) {
      const kind = error instanceof DeadlinePassed ? 'unknown' : 'refused';
      return failure(kind, 'handler_failed', `${name} failed: ${messageOf(error)}`);
    }
  }

  #retryLater(code: string, reason: string): Outcome {
    return { ...failure('released', code, reason), retryAfterMs: this.rules.retryBaseMs };
  }
}
