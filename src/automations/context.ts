// What an action is given when it runs.

import type { WaitRules } from '../approvals/waiting.ts';
import type { EndpointClient } from '../connectors/endpoint.ts';
import type { HostPort } from '../host/host.ts';
import type { ClaimedJob } from '../jobs/job.ts';
import type { Ledger } from '../jobs/ledger.ts';
import type { SendBody, SentBodies } from '../requests/bodies.ts';
import type { Cipher } from '../secrets/cipher.ts';
import type { Run } from './run.ts';

export interface ActionDeps {
  ledger: Ledger;
  cipher: Cipher;
  endpoints: EndpointClient;
  bodies: SentBodies;
  host: HostPort;
  timeoutMs: number;
  waitRules: WaitRules;
}

export interface ActionContext extends ActionDeps {
  run: Run;
  job: ClaimedJob;
  mayStart(): boolean;
  sendBody: SendBody;
  /** Reports the size of the rendered request, which frees the template variables and their memory. */
  onRendered(bytes: number): void;
}
