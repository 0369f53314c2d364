import type { Resource } from '../access/resource.ts';
import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { SentBodies } from '../requests/bodies.ts';
import { Chains } from './chain.ts';
import { automationJobType } from './job-type.ts';
import { actionProbe } from './probe.ts';
import { automationResource } from './resource.ts';
import { automationRoutes, runRoutes } from './routes.ts';
import type { AutomationChange, AutomationRow } from './schema.ts';
import { findAutomationsUsing } from './views.ts';
export interface Automations extends Feature {
  chains: Chains;
  resource: Resource<AutomationRow, AutomationChange>;
}

export function automationsFeature(core: Core): Automations {
  const { db, ledger, cipher, endpoints, host, waitRules, settings } = core;
  const chains = new Chains(db, cipher, settings.retryBaseMs, core.timeZone);
  const resource = automationResource(core, host);
  const timeoutMs = settings.deliveryTimeoutMs;
  const acting = { ledger, cipher, endpoints, host, waitRules, bodies: new SentBodies(db), timeoutMs };
  return {
    chains,
    resource,
    jobTypes: [automationJobType(acting, chains, core.memory.sends)],
    probes: { automation: actionProbe(db, endpoints, timeoutMs) },
    connectorUsers: [findAutomationsUsing],
    routes: [...automationRoutes(core.apiDb, resource), ...runRoutes(core.apiLedger)],
  };
}
