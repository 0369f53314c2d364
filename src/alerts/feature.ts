import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { alertRules, findAlertRulesUsing } from './rules.ts';
import { createAlertLoop } from './watch.ts';
export function alertsFeature({ ledger, apiDb, log }: Core): Feature {
  return {
    loops: [createAlertLoop(ledger, log)],
    connectorUsers: [findAlertRulesUsing],
    routes: alertRules.routes(apiDb),
  };
}
