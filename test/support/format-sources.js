// The sources that a format's fixture holds, each in a tenant of its own, and the check that they still work.
import { CONNECTORS, INSTANCES, SOURCES } from './client.js';
import { OUTSIDE } from './format-outside.js';
import { until } from './wait.js';
import { startZenithAdmin } from './zenith-admin.js';

export const ENGINE_JWT_SECRET = 'engine-jwt-secret-for-the-fixture';

/** Answers below /api, where the other stand-ins have only Slack. */
function playZenithAdmin(outside) {
  const { answer } = outside.http;
  async function serve(answerAsEngine) {
    outside.http.answer = (request) =>
      (/^\/api\/(workflows|auth)\//.test(request.url) ? answerAsEngine : answer)(request);
    return outside.http;
  }
  return startZenithAdmin(serve, { jwtSecret: ENGINE_JWT_SECRET });
}

/** An import with a problem, an amount that only a reading told, a poller's cursor, and a deleted source. */
export async function connectSources({ tenant, outside, url }) {
  const [api, engine] = [await tenant('zenithAdmin'), await playZenithAdmin(outside)];
  const { answer, post } = engine;
  engine.post = (eventsUrl, body) => post(url + new URL(eventsUrl).pathname, body);
  engine.agoMs = 5000;
  const [imported, unreadable] = [await engine.submit({ amount: 1 }, [4]), await engine.submit({ amount: 2 }, [4])];
  await engine.decide(4, imported.tasks[0].id, 'approve');
  engine.answer = (request) => (request.url.endsWith(`/instances/${unreadable.id}`) ? 500 : answer(request));
  engine.agoMs = 0;
  const source = await engine.connect(api, { importSince: new Date(Date.now() - 60_000).toISOString() });
  await until(async () => (await api.get(`${SOURCES}/${source.id}`)).health.import.state === 'finished');

  const live = await engine.submit({ amount: 25_800 }, [4, 5]);
  await api.untilIdle();
  live.formData = { amount: 88_000 };
  await engine.decide(4, live.tasks[0].id, 'approve');
  await until(async () => (await api.get(`${INSTANCES}/${live.id}`)).openTasks[0]?.holderId === 5);
  await api.untilIdle();

  const other = await tenant('camunda7');
  const connector = { name: 'engine', code: 'engine', type: 'http', config: { baseUrl: `${OUTSIDE}/engine-rest` } };
  const { id: connectorId } = await other.post(CONNECTORS, connector);
  const config = { definitions: { purchase: { title: '{{formData.title}}', approvedWhen: 'instance.formData.ok' } } };
  const connect = (name) => other.post(SOURCES, { name, type: 'camunda7', connectorId, config });
  await other.delete(`${SOURCES}/${(await connect('deleted')).id}`);
  const polled = await connect('polled');
  await untilPolled(other, polled);

  // So that nothing is asked of an engine until a test has one.
  await api.put(`${SOURCES}/${source.id}`, { enabled: false });
  await other.put(`${SOURCES}/${polled.id}`, { enabled: false });
}

async function untilPolled(api, { id }) {
  const since = new Date().toISOString();
  await until(async () => {
    const { state, heardAt } = (await api.get(`${SOURCES}/${id}`)).health;
    return state === 'ok' && heardAt > since;
  });
}

/** Enables them. Gives the status for an event that is signed with the stored secret, once the poller has gone on. */
export async function resumeSources({ admin, url }, outside) {
  const engine = await playZenithAdmin(outside);
  const sources = Object.fromEntries((await admin.list(SOURCES)).map((source) => [source.type, source]));
  for (const { id } of Object.values(sources)) await admin.put(`${SOURCES}/${id}`, { enabled: true });
  await untilPolled(admin, sources.camunda7);
  const test = engine.eventOf({ id: 0, definitionId: 0 }, 'task.created', { test: true });
  return (await engine.post(url + new URL(sources.zenithAdmin.eventsUrl).pathname, test)).status;
}
