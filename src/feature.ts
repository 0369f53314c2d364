// A feature is what one folder adds to a bus. assemble.ts lists them.

import type { Route } from './api/route.ts';
import type { Subscriber } from './approvals/subscriber.ts';
import type { FindConnectorUsers } from './connectors/connector.ts';
import type { Database } from './db/database.ts';
import type { JobType } from './jobs/job.ts';
import type { ProbeGate } from './jobs/prober.ts';

/** Work that goes on in the background, such as a `Loop`. */
export interface Activity {
  start(): void;
  stop(): Promise<void>;
}

export interface Feature {
  subscribers?: Subscriber[];
  jobTypes?: JobType[];
  /** These run in a process whose role is `worker` or `all`. */
  loops?: Activity[];
  /** For its gates that have `probed`, by the word that their keys begin with. */
  probes?: Record<string, ProbeGate>;
  /** Each deletes short-lived rows, twice a minute. */
  sweeps?: ((db: Database) => Promise<unknown>)[];
  routes?: Route[];
  /** Finds the configuration that would break if a connector were changed or deleted. */
  connectorUsers?: FindConnectorUsers[];
  /** These three run in every role. `drain` takes no more work, and `stop` follows once all work has ended. */
  start?(): unknown;
  drain?(): Promise<unknown>;
  stop?(): Promise<unknown>;
}
