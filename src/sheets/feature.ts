import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { archiveJobType, archiveSubscriber } from './job-type.ts';
import { archiveRoutes } from './routes.ts';
export function sheetsFeature({ db, apiDb, memory, settings }: Core): Feature {
  return {
    subscribers: [archiveSubscriber],
    jobTypes: [archiveJobType(db, memory.histories, settings)],
    routes: archiveRoutes(apiDb, memory.histories, settings),
  };
}
