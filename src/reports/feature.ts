import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { instanceRoutes } from './instances/routes.ts';
export function reportsFeature({ apiDb, memory, timeZone }: Core): Feature {
  return { routes: instanceRoutes(apiDb, memory.histories, timeZone) };
}
