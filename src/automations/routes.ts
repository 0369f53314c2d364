import type { Resource } from '../access/resource.ts';
import { resourceRoutes } from '../access/resource-routes.ts';
import { permissionsOf } from '../api/permissions.ts';
import type { Route } from '../api/route.ts';
import type { Database } from '../db/database.ts';
import type { AutomationChange, AutomationRow } from './schema.ts';
import { automationChange, automationQuery, automationView, newAutomation } from './schema.ts';
import { getAutomation, listAutomations } from './views.ts';

export function automationRoutes(db: Database, resource: Resource<AutomationRow, AutomationChange>): Route[] {
  return resourceRoutes(db, resource, {
    path: '/api/workflows/automations',
    access: permissionsOf('automation'),
    query: automationQuery,
    create: newAutomation,
    change: automationChange,
    view: automationView,
    list: (caller, query) => listAutomations(db, caller, query),
    get: (caller, id) => getAutomation(db, caller, id),
  });
}
