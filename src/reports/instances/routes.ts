import { z } from 'zod';
import { audit } from '../../access/audit.ts';
import { type Caller, can } from '../../api/caller.ts';
import { hostId } from '../../api/host-id.ts';
import { pageOf, tenantQuery } from '../../api/paging.ts';
import type { Permission } from '../../api/permissions.ts';
import { type Route, route } from '../../api/route.ts';
import { type History, readHistory } from '../../approvals/read-history.ts';
import { withRoomForHistory } from '../../approvals/store.ts';
import type { Budget } from '../../base/budget.ts';
import { forbidden } from '../../base/errors.ts';
import { text } from '../../base/text.ts';
import type { Queryable } from '../../db/database.ts';
import { stringifyExact } from '../../json/raw.ts';
import { downloadHeaders, listSheets, readPdf } from '../../sheets/store.ts';
import { streamExportZip } from './export.ts';
import { renderExportPage } from './export-page.ts';
import { readTimelineEvents, timelineView } from './timeline.ts';
import {
  describeInstance,
  type FoundInstance,
  findInstance,
  type InstanceDetail,
  instanceDetail,
  instanceQuery,
  instanceView,
  listInstances,
} from './views.ts';

const PATH = '/api/workflows/instances';
const EXPORT_PERMISSIONS: Permission[] = [
  'workflow:event-delivery:view',
  'workflow:notification:view',
  'workflow:archive:view',
];

export function instanceRoutes(db: Queryable, budget: Budget, zone: string): Route[] {
  const singleInstanceRoute = {
    method: 'GET',
    access: 'workflow:event:view',
    params: z.object({ id: hostId }),
    query: tenantQuery,
  } as const;

  async function withInstance<Reply>(
    { caller, params, query }: { caller: Caller; params: { id: string }; query: { tenantId?: string } },
    buildReply: (detail: InstanceDetail, found: FoundInstance, history: History) => Promise<Reply>,
  ): Promise<Reply> {
    const found = await findInstance(db, caller, params.id, query.tenantId);
    return withRoomForHistory(db, budget, found, async () => {
      const history = await readHistory(db, found);
      return buildReply(await describeInstance(db, caller, found, history), found, history);
    });
  }

  return [
    route({
      method: 'GET',
      path: PATH,
      name: 'listInstances',
      summary: 'Search instances, newest first',
      access: 'workflow:event:view',
      query: instanceQuery,
      reply: pageOf(instanceView),
      handle: ({ caller, query }) => listInstances(db, caller, query, zone),
    }),
    route({
      ...singleInstanceRoute,
      path: `${PATH}/{id}`,
      name: 'getInstance',
      summary: 'An instance, with its history and its sheets',
      reply: instanceDetail,
      handle: (request) => withInstance(request, async (detail) => detail),
    }),
    route({
      ...singleInstanceRoute,
      path: `${PATH}/{id}/timeline`,
      name: 'getInstanceTimeline',
      summary: 'An instance, with its history, its latest events and what each of them caused',
      reply: timelineView,
      handle: (request) =>
        withInstance(request, async (detail, found) => ({
          ...detail,
          ...(await readTimelineEvents(db, request.caller, found, request.locale)),
        })),
    }),
    route({
      ...singleInstanceRoute,
      path: `${PATH}/{id}/export`,
      name: 'exportInstance',
      summary: "An instance's whole record, as a zip for an auditor",
      reply: z.never(),
      produces: 'application/zip',
      handle(request) {
        const { caller, locale } = request;
        const missing = EXPORT_PERMISSIONS.filter((permission) => !can(caller, permission)).join(', ');
        if (missing) throw forbidden(text(`An export also needs ${missing}.`, `导出还需要以下权限：${missing}。`));
        return withInstance(request, async (detail, instance, history) => {
          const sheets = await listSheets(db, instance);
          // Check every sheet before the reply begins, since an error in mid-stream could not be reported to the
          // caller.
          for (const sheet of sheets) await readPdf(db, sheet);
          const page = await renderExportPage(detail, history, { labels: detail, locale, zone });
          await audit(db, caller, 'instance.export', { id: instance.instanceId, tenantId: instance.tenantId });
          const zip = streamExportZip(db, {
            caller,
            instance,
            locale,
            page,
            history: stringifyExact(instanceDetail.parse(detail)),
            sheets,
          });
          return new Response(zip, { headers: downloadHeaders(instance, 'application/zip') });
        });
      },
    }),
  ];
}
