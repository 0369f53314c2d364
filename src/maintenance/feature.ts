import type { Core } from '../core.ts';
import type { Feature } from '../feature.ts';
import { backupRoute } from './backup.ts';
import { recoveryRoutes } from './recovery.ts';
import { Retention } from './retention.ts';
export function maintenanceFeature({ store, db, apiDb, settings: { retentionDays }, log }: Core): Feature {
  return {
    loops: retentionDays ? [new Retention(db, retentionDays, log)] : [],
    routes: [backupRoute({ ...store, db: apiDb }), ...recoveryRoutes(apiDb)],
  };
}
