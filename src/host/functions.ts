import { messageOf } from '../base/errors.ts';
import { withDeadline } from '../base/time.ts';
import { toPlain } from '../json/raw.ts';
import { failure, leaseInDoubt, type Outcome } from '../outbound/outcome.ts';
import { type Host, type HostCall, type HostCallOptions, type HostPort, HostRefusal, notOffered } from './host.ts';

export type HostFunction = (input: unknown, call: HostCall) => unknown;

/** Calls one of the host's own functions, with plain values and a deadline. */
export function callHostFunction(run: HostFunction, input: unknown, options: HostCallOptions): Promise<unknown> {
  const { tenantId, operationKey, timeoutMs } = options;
  return withDeadline(timeoutMs, (signal) =>
    run(toPlain(input), { tenantId: toPlain(tenantId) as HostCall['tenantId'], operationKey, signal }),
  );
}

/** The host port as functions in this process. */
export function createFunctionPort(host: Host): HostPort {
  return {
    offers: (operation) => host[operation] !== undefined,

    async call({ operation, input, ...options }) {
      const run = host[operation] as HostFunction | undefined;
      if (!run) return { outcome: notOffered(operation) };
      if (options.mayStart?.() === false) return { outcome: leaseInDoubt() };
      try {
        const reply = await callHostFunction(run.bind(host), input, options);
        return { outcome: { kind: 'delivered', blamesReceiver: false }, reply };
      } catch (error) {
        return { outcome: outcomeOfHostError(error) };
      }
    },

    close: async () => {},
  };
}

function outcomeOfHostError(error: unknown): Outcome {
  if (error instanceof HostRefusal) {
    return { ...failure('refused', 'host_refused', error.message), blamesReceiver: false };
  }
  return {
    ...failure('unknown', 'host_failed', `The host failed in mid-call: ${messageOf(error)}`),
    blamesReceiver: true,
  };
}
