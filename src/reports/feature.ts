import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { durationRoute } from './durations/route.ts';
import { instanceRoutes } from './instances/routes.ts';
import { reconciliationRoute } from './reconciliation/route.ts';

export function reportsFeature({ apiDb, memory, timeZone }: Core): Feature {
  return {
    routes: [
      ...instanceRoutes(apiDb, memory.histories, timeZone),
      durationRoute(apiDb, timeZone),
      reconciliationRoute(apiDb, memory.histories, timeZone),
    ],
  };
}
