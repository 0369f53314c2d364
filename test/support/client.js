import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { until } from './wait.js';

export const ADMIN_KEY = 'admin-key-for-tests-0123456789';
export const ENCRYPTION_KEY = '5a'.repeat(32);
export const SUBSCRIPTIONS = '/api/workflows/event-subscriptions';
export const DELIVERIES = `${SUBSCRIPTIONS}/deliveries`;
export const EVENTS = '/api/workflows/events';
export const INSTANCES = '/api/workflows/instances';
export const JOBS = '/api/workflows/engine/jobs';
export const CONNECTORS = '/api/workflows/connectors';
export const SOURCES = '/api/workflows/sources';

let nextInstanceId = 1;

/** A small valid task event, each for a new instance unless told otherwise. */
export function taskEvent(fields = {}) {
  const task = { id: 1, nodeKey: 'finance', nodeName: '财务审批', status: 'approved' };
  return { type: 'task.approved', instanceId: nextInstanceId++, definitionId: 1, task, ...fields };
}

export function taskEvents(count, fields) {
  return Array.from({ length: count }, () => taskEvent(fields));
}

/** The HTTP API as one caller sees it. `request` gives the whole reply; the verbs give `data` or throw. */
export function apiClient(baseUrl, key) {
  async function request(method, path, body, headers = {}) {
    const response = await fetch(baseUrl + path, {
      method,
      headers: { ...(key && { Authorization: `Bearer ${key}` }), 'Content-Type': 'application/json', ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { ...(isJson && JSON.parse(text)), status: response.status, text };
  }
  const verb = (method) => async (path, body) => {
    const reply = await request(method, path, body);
    if (reply.status !== 200) throw new Error(`${method} ${path}: ${reply.status} ${reply.text}`);
    return reply.data;
  };
  const list = async (path, filters = {}) =>
    (await verb('GET')(`${path}?${new URLSearchParams({ pageSize: 200, ...filters })}`)).list;

  const api = {
    key,
    request,
    list,
    get: verb('GET'),
    post: verb('POST'),
    put: verb('PUT'),
    patch: verb('PATCH'),
    delete: verb('DELETE'),
    total: async (path, filters) => (await api.get(`${path}?${new URLSearchParams(filters)}`)).total,
    subscribe: (url, fields) => api.post(SUBSCRIPTIONS, { name: 'test', events: ['task.approved'], url, ...fields }),
    subscription: ({ id }) => api.get(`${SUBSCRIPTIONS}/${id}`),
    publish: async (events = taskEvent()) => (await api.post(EVENTS, events)).events.map((event) => event.eventId),
    records: (filters) => list(`${DELIVERIES}/list`, filters),
    jobs: (filters) => list(JOBS, filters),

    /** Waits until exactly `count` records match, none of them running, and gives them newest first. */
    untilRecords: (filters, count = 1) =>
      until(async () => {
        const records = await api.records(filters);
        return records.length === count && records.every((record) => record.status !== 'running') && records;
      }),
    untilJobs: (filters, count = 1) =>
      until(async () => (await api.total(JOBS, filters)) === count && api.jobs(filters)),
    /** Waits until no job of this caller's is waiting or running. */
    untilIdle: () =>
      until(async () =>
        (await api.get(`${JOBS}/summary`)).every(({ status }) => !['pending', 'running', 'retrying'].includes(status)),
      ),
    untilDispatched: () =>
      until(async () =>
        (await api.get(`${JOBS}/summary`)).every(
          ({ jobType, status }) => jobType !== 'event_dispatch' || status === 'success' || status === 'dead',
        ),
      ),
  };
  return api;
}

/** As Java's client does. `request` is that of `node:http` or `node:https`. */
export async function publishOfferingHttp2(request, url, options) {
  const offer = { Connection: 'Upgrade, HTTP2-Settings', Upgrade: 'h2c', 'HTTP2-Settings': '' };
  const headers = { Authorization: `Bearer ${ADMIN_KEY}`, ...offer };
  const sent = request(url + EVENTS, { method: 'POST', headers, ...options }).end(JSON.stringify(taskEvent()));
  return json((await once(sent, 'response'))[0]);
}
