import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { MAX_DEPTH, parseExact } from '../../src/json/parse.ts';
import { stringifyExact } from '../../src/json/raw.ts';
import { locale, t } from './language.ts';
import { storedToken } from './session.ts';
import type { Failure, Page } from './types.ts';
import { chosenTenant, type Query, withQuery } from './url-state.ts';

// The paths are relative, so that they work under any path prefix.
export const PATHS = {
  subscriptions: 'api/workflows/event-subscriptions',
  deliveries: 'api/workflows/event-subscriptions/deliveries',
  events: 'api/workflows/events',
  jobs: 'api/workflows/engine/jobs',
  connectors: 'api/workflows/connectors',
  automations: 'api/workflows/automations',
  definitions: 'api/workflows/definitions',
  notifications: 'api/workflows/notifications',
  notificationPolicy: 'api/workflows/notification-policy',
  templates: 'api/workflows/notification-templates',
  smsTemplates: 'api/workflows/sms-templates',
  recipients: 'api/workflows/recipients',
  botRoutes: 'api/workflows/bot-routes',
  alerts: 'api/workflows/alerts',
  instances: 'api/workflows/instances',
  overview: 'api/workflows/overview',
  durations: 'api/workflows/reports/approvals',
  reconciliation: 'api/workflows/reports/reconciliation',
  recovery: 'api/recovery',
  me: 'api/access/me',
  tenants: 'api/access/tenants',
  connectorTypes: 'api/workflows/connector-types',
  sources: 'api/workflows/sources',
  sourceTypes: 'api/workflows/source-types',
  sso: 'api/access/sso',
  session: 'api/access/session',
  roles: 'api/access/roles',
  keys: 'api/access/keys',
  audit: 'api/access/audit',
  myPreferences: 'api/me/preferences',
};

export const PAGE_SIZE = 20;
export const MAX_PAGE_SIZE = 200;
export const REFRESH_MS = 3_000;

/** These routes take one of the host's ids, which identifies a row only together with its tenant. */
const BY_HOST_ID = [PATHS.events, PATHS.instances, PATHS.definitions, PATHS.recipients, PATHS.smsTemplates];
const WITHOUT_TENANT = [
  'api/me/',
  PATHS.me,
  PATHS.tenants,
  PATHS.recovery,
  PATHS.connectorTypes,
  PATHS.sourceTypes,
  PATHS.reconciliation,
];

/** Returns `tenantId` as a query if the route at `path` takes one. Routes refuse parameters that they do not know. */
export function tenantQuery(path: string, tenantId: Query[string]): Query {
  const isUnder = (start: string): boolean => path.startsWith(start);
  const hasOwnId = /\/\d+(\/|$)/.test(path) && !BY_HOST_ID.some(isUnder);
  return hasOwnId || WITHOUT_TENANT.some(isUnder) ? {} : { tenantId };
}

export class ApiError extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** Returns the response, or throws the server's error. */
export async function send(method: string, path: string, body?: unknown, headers?: object): Promise<Response> {
  const token = storedToken();
  const response = await fetch(path, {
    method,
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...headers,
      'Accept-Language': locale,
      'Content-Type': body instanceof Blob ? 'application/octet-stream' : 'application/json',
    },
    body: body === undefined || body instanceof Blob ? body : stringifyExact(body),
  }).catch(() => {
    throw new Error(
      method === 'GET'
        ? t('The service cannot be reached.', '无法连接到服务。')
        : t(
            'No answer came from the service, so this may or may not have been done.',
            '没有收到服务的响应，操作可能已生效，也可能没有。',
          ),
    );
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => undefined);
  throw failure?.error
    ? new ApiError(failure)
    : new Error(t(`The service answered HTTP ${response.status}.`, `服务返回了 HTTP ${response.status}。`));
}

/** Parses the reply exactly, so that a long number in an event keeps all its digits. */
export async function call<Data>(method: string, path: string, body?: unknown, headers?: object): Promise<Data> {
  const response = await send(method, path, body, headers);
  return (parseExact(await response.text(), 2 * MAX_DEPTH) as { data: Data }).data;
}

/** Makes the browser save a file from the API, under the name that the API gives it. */
export async function download(path: string, query: Query): Promise<void> {
  const response = await send('GET', withQuery(path, query));
  const href = URL.createObjectURL(await response.blob());
  const disposition = response.headers.get('Content-Disposition') ?? '';
  const [, plain, encoded] = /filename="(.*?)"(?:; filename\*=UTF-8''(.*))?/.exec(disposition) ?? [];
  const name = encoded ? decodeURIComponent(encoded) : plain;
  Object.assign(document.createElement('a'), { href, download: name ?? '' }).click();
  URL.revokeObjectURL(href);
}

/** Reads `path`, unless it is false. With `live`, it reads again every few seconds. */
export function useApi<Data>(path: string | false, query: Query = {}, { live = true } = {}): UseQueryResult<Data> {
  const url = path && withQuery(path, { ...tenantQuery(path, chosenTenant()), ...query });
  return useQuery({
    queryKey: [url],
    queryFn: () => call<Data>('GET', url || ''),
    enabled: url !== false,
    refetchInterval: live && REFRESH_MS,
    // Keep the previous data on screen while another page of the same list loads, but never for another path.
    placeholderData: (previous, previousQuery) =>
      path && String(previousQuery?.queryKey[0]).split('?')[0] === path ? previous : undefined,
  });
}

/**
 * Reads all pages of a list, for a select or to look up names. The result is empty while loading, or if `path` is
 * false.
 */
export function useAllRows<Row>(path: string | false, query: Query = {}): Row[] {
  const filters = { ...tenantQuery(path || '', chosenTenant()), ...query, pageSize: MAX_PAGE_SIZE };
  async function readAll(): Promise<Row[]> {
    const rows: Row[] = [];
    for (let page = 1; rows.length === (page - 1) * MAX_PAGE_SIZE; page += 1) {
      rows.push(...(await call<Page<Row>>('GET', withQuery(path || '', { ...filters, page }))).list);
    }
    return rows;
  }
  return (
    useQuery({ queryKey: ['choices', path, filters], queryFn: readAll, enabled: path !== false, staleTime: REFRESH_MS })
      .data ?? []
  );
}
