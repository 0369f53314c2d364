import { showTenant } from '../api/fields.ts';
import { withDeadline } from '../base/deadline.ts';
import { messageOf } from '../base/errors.ts';
import { toPlain } from '../json/raw.ts';
import { failure } from '../outbound/outcome.ts';
import { type Host, type HostCall, type HostPort, HostRefusal, notOffered } from './host.ts';

/** The host port as functions in this process. */
export function functionPort(host: Host): HostPort {
  return {
    offers: (operation) => host[operation] !== undefined,

    async call({ operation, input, tenantId, operationKey, timeoutMs }) {
      const run = host[operation] as ((input: unknown, call: HostCall) => unknown) | undefined;
      if (!run) return { outcome: notOffered(operation) };
      try {
        const reply = await withDeadline(timeoutMs, (signal) =>
          run.call(host, toPlain(input), { tenantId: showTenant(tenantId), operationKey, signal }),
        );
        return { outcome: { kind: 'delivered', blamesReceiver: false }, reply };
      } catch (error) {
        const outcome =
          error instanceof HostRefusal
            ? { ...failure('refused', 'host_refused', error.message), blamesReceiver: false }
            : {
                ...failure('unknown', 'host_failed', `The host failed in mid-call: ${messageOf(error)}`),
                blamesReceiver: true,
              };
        return { outcome };
      }
    },

    close: async () => {},
  };
}
