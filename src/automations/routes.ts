import { z } from 'zod';
import { byId } from '../api/fields.ts';
import { pageOf } from '../api/paging.ts';
import { type Route, route } from '../api/route.ts';
import { withWarnings } from '../api/saved.ts';
import type { Queryable } from '../db/database.ts';
import type { Automations } from './manage.ts';
import { automationChange, automationQuery, automationView, newAutomation } from './schema.ts';
import { getAutomation, listAutomations } from './views.ts';

const BASE = '/api/workflows/automations';

export function automationRoutes(db: Queryable, automations: Automations): Route[] {
  return [
    route({
      method: 'GET',
      path: BASE,
      summary: 'List automation rules',
      access: 'workflow:automation:view',
      query: automationQuery,
      reply: pageOf(automationView),
      handle: ({ caller, query }) => listAutomations(db, caller, query),
    }),
    route({
      method: 'POST',
      path: BASE,
      summary: 'Create a rule',
      access: 'workflow:automation:create',
      body: newAutomation,
      reply: automationView,
      async handle({ caller, body, locale }) {
        const saved = await automations.create(caller, body);
        return withWarnings(await getAutomation(db, caller, saved.id), saved, locale);
      },
    }),
    route({
      method: 'GET',
      path: `${BASE}/{id}`,
      summary: 'A rule',
      access: 'workflow:automation:view',
      params: byId,
      reply: automationView,
      handle: ({ caller, params }) => getAutomation(db, caller, params.id),
    }),
    route({
      method: 'PUT',
      path: `${BASE}/{id}`,
      summary: 'Change the fields that are sent; what is already queued stays as it was',
      access: 'workflow:automation:edit',
      params: byId,
      body: automationChange,
      reply: automationView,
      async handle({ caller, params, body, locale }) {
        const saved = await automations.update(caller, params.id, body);
        return withWarnings(await getAutomation(db, caller, saved.id), saved, locale);
      },
    }),
    route({
      method: 'DELETE',
      path: `${BASE}/{id}`,
      summary: 'Delete a rule; what is already queued still runs',
      access: 'workflow:automation:delete',
      params: byId,
      reply: z.null(),
      handle: ({ caller, params }) => automations.delete(caller, params.id).then(() => null),
    }),
  ];
}
