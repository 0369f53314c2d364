// The routes for automation rules, and for viewing and retrying their runs.

import { z } from 'zod';
import { getRow, type Resource } from '../access/resource.ts';
import { resourceRoutes } from '../access/resource-routes.ts';
import { can, visibleTo } from '../api/caller.ts';
import { nameSchemas } from '../api/components.ts';
import { byId, intParam, shownHostId } from '../api/fields.ts';
import { hostId } from '../api/host-id.ts';
import { listQuery, pageOf, readPage } from '../api/paging.ts';
import { crudPermissions } from '../api/permissions.ts';
import { type Route, route } from '../api/route.ts';
import { text } from '../base/text.ts';
import { type Database, findOne } from '../db/database.ts';
import { equals, sql } from '../db/sql.ts';
import { hasEvent } from '../jobs/conditions.ts';
import { JOB_STATUSES } from '../jobs/job.ts';
import type { Ledger } from '../jobs/ledger.ts';
import { shownTo } from '../jobs/quotes.ts';
import { onlyRepaired, type Refusal } from '../jobs/refusals.ts';
import { type LockedJob, repairJobs, retry } from '../jobs/repair.ts';
import { JOB_COLUMNS, JOB_JOINS, JOBS, jobView } from '../jobs/views.ts';
import { sentBodySql } from '../requests/bodies.ts';
import { shownBody } from '../requests/options.ts';
import {
  type AutomationChange,
  type AutomationRow,
  automationChange,
  automationQuery,
  automationView,
  newAutomation,
} from './schema.ts';
import { listAutomations, showAutomation } from './views.ts';

export function automationRoutes(db: Database, resource: Resource<AutomationRow, AutomationChange>): Route[] {
  return resourceRoutes(db, resource, {
    path: '/api/workflows/automations',
    access: crudPermissions('automation'),
    query: automationQuery,
    create: newAutomation,
    change: automationChange,
    view: automationView,
    list: (caller, query) => listAutomations(db, caller, query),
    get: (caller, id) => getRow<AutomationRow>(db, resource, caller, { id }).then(showAutomation),
  });
}

const RUNS_PATH = '/api/workflows/automations/runs';

/** A run is the job of one action, and has that job's id. */
export const runView = jobView.extend({
  automationId: z.int(),
  automationName: z.string(),
  actionIndex: z.int(),
  actionType: z.string(),
  targetInstanceId: shownHostId.nullable(),
});

export const runDetail = runView.extend({
  /**
   * The body that the action's template last rendered. Null if it has no template, or the caller may not view events.
   */
  requestBody: shownBody.nullable(),
});
nameSchemas({ AutomationRun: runView, AutomationRunDetail: runDetail });

const RUN_COLUMNS = sql`${JOB_COLUMNS}, automation_id, automation_name, action_index, action_type, target_instance_id`;
const RUNS = sql`${JOBS} join zenith_bus.automation_runs run on run.job_id = job.id`;

const runQuery = listQuery.extend({
  automationId: intParam.optional(),
  instanceId: hostId.optional(),
  status: z.enum(JOB_STATUSES).optional(),
});

function findRetryRefusal(job: LockedJob): Refusal | undefined {
  if (job.jobType !== 'automation_action') return 'notFound';
  return job.mayHaveArrived ? 'unconfirmed' : undefined;
}

export function runRoutes(ledger: Ledger): Route[] {
  return [
    route({
      method: 'GET',
      path: RUNS_PATH,
      name: 'listAutomationRuns',
      summary: 'List the jobs of actions',
      access: 'workflow:automation:view',
      query: runQuery,
      reply: pageOf(runView),
      async handle({ caller, query }) {
        const listing = {
          select: RUN_COLUMNS,
          from: RUNS,
          joins: JOB_JOINS,
          where: [
            visibleTo(caller, 'job.tenant_id', query.tenantId),
            equals('automation_id', query.automationId),
            hasEvent(query),
            equals('job.status', query.status),
          ],
          orderBy: sql`run.job_id desc`,
        };
        const page = await readPage<z.input<typeof runView>>(ledger.db, listing, query);
        return { ...page, list: page.list.map((run) => shownTo(caller, run)) };
      },
    }),
    route({
      method: 'GET',
      path: `${RUNS_PATH}/{id}`,
      name: 'getAutomationRun',
      summary: 'The job of an action, with the body that it rendered',
      access: 'workflow:automation:view',
      params: byId,
      reply: runDetail,
      handle: ({ caller, params }) =>
        findOne<z.input<typeof runDetail>>(
          ledger.db,
          text('run', '执行记录'),
          sql`
          select ${RUN_COLUMNS}, case when ${can(caller, 'workflow:event:view')} then ${sentBodySql(sql`job.id`)} end as request_body
          from ${RUNS} ${JOB_JOINS} where job.id = ${params.id} and ${visibleTo(caller, 'job.tenant_id')}`,
        ).then((run) => shownTo(caller, run)),
    }),
    route({
      method: 'POST',
      path: `${RUNS_PATH}/{id}/retry`,
      name: 'retryAutomationRun',
      summary: 'Retry a dead action from its frozen input; an unconfirmed one is settled in the jobs API',
      access: 'workflow:automation:retry',
      params: byId,
      reply: z.object({ jobId: z.int() }),
      handle: async ({ caller, params }) => ({
        jobId: onlyRepaired(await repairJobs(ledger, caller, [params.id], retry(), findRetryRefusal)).id,
      }),
    }),
  ];
}
