// Generated requests for every operation. They hold addresses of any kind, so neither bus here can reach one.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { ownBus } from '../support/bus.js';
import { launch } from '../support/cli.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { describeWith } from '../support/needs.js';
import { createOneOfEverything, MARK } from '../support/one-of-everything.js';

const SLOW = { timeout: 900_000 };
const CHECKS = 'not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance';
/** Mail and brokers bypass the proxy, so a connector with a generated address must never be used. */
const SAVES_CONNECTOR = ['createConnector', 'updateConnector', 'applyConfig'];

/** An egress proxy that dials nothing. It answers each tunnelled request itself, with a 500. */
async function startDeadEnd() {
  const tunnels = [];
  const server = createServer((_request, response) => response.writeHead(500).end());
  server.on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    server.emit('connection', socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, tunnels };
}

/** Every `address:port` that this process dials from now on. */
function watchDialling() {
  const dialled = new Set();
  const watch = ({ socket }) => socket.on('connectionAttempt', (address, port) => dialled.add(`${address}:${port}`));
  subscribe('net.client.socket', watch);
  onTestFinished(() => unsubscribe('net.client.socket', watch));
  return dialled;
}

async function shutInBus(options) {
  const [proxy, database, dialled] = [await startDeadEnd(), await newDatabase('postgres'), watchDialling()];
  const resolver = (host) => Promise.reject(new Error(`${host} is not looked up`));
  const bus = await ownBus({ database, resolver, proxyUrl: proxy.url, ...options });
  const ours = [proxy.url, database, bus.url].map((url) => new URL(url).host);
  return {
    bus,
    proxy,
    dialled,
    strayConnections: () => [...dialled].filter((address) => !ours.includes(address)),
    // The platform and a user at once, whom no route refuses.
    caller: await bus.asUser({ sub: MARK, platform: true, permissions: ['*'] }),
  };
}

/** A generated id would seldom find a row. The cases that break the schema on purpose still try others. */
function aimAt(id, { parameters }) {
  const parameter = parameters.find((each) => each.in === 'path');
  if (id === undefined || !parameter) return;
  parameter.example = id;
  parameter.schema =
    typeof id === 'number' ? { type: 'integer', enum: [id] } : { anyOf: [{ enum: [id] }, parameter.schema] };
}

/** Gives the function that says whether an operation has got past validation and found its row, from now on. */
function watchAnswers() {
  const reached = new Set();
  function watch({ request, response }) {
    if ([200, 409].includes(response.statusCode)) reached.add(`${request.method} ${request.url.split('?')[0]}`);
  }
  subscribe('http.server.response.finish', watch);
  onTestFinished(() => unsubscribe('http.server.response.finish', watch));
  return ({ method, route }) => {
    const pattern = new RegExp(`^${method.toUpperCase()} ${route.replace(/\{\w+\}/, '[^/]+')}$`);
    return [...reached].some((request) => pattern.test(request));
  };
}

/**
 * Runs the operations that `isChosen`, and gives the names of those that only ever refused. `ids` and `bodies` are
 * as `createOneOfEverything` gives them.
 */
async function fuzz({ bus, caller }, { ids, bodies = {} }, isChosen, examples) {
  const document = await (await fetch(`${bus.url}/api/openapi.json`)).json();
  const chosen = [];
  for (const [route, methods] of Object.entries(document.paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      if (isChosen(operation.operationId, method)) chosen.push({ name: operation.operationId, method, route });
      aimAt(ids[/([\w-]+)\/\{/.exec(route)?.[1]], operation);
      const [content] = Object.values(operation.requestBody?.content ?? {});
      if (content) content.example = Object.entries(bodies).find(([end]) => route.endsWith(end))?.[1];
      // A feed that waits would use up the run.
      operation.parameters = operation.parameters.filter(({ name }) => name !== 'waitSec');
    }
  }
  const wasReached = watchAnswers();
  const cwd = scratchFolder();
  writeFileSync(path.join(cwd, 'openapi.json'), JSON.stringify(document));
  const options = {
    url: bus.url,
    header: `Authorization: Bearer ${caller.key}`,
    checks: CHECKS,
    phases: 'examples,coverage,fuzzing',
    seed: process.env.FUZZ_SEED ?? 1,
    'max-examples': process.env.FUZZ_EXAMPLES ?? examples,
    'max-redirects': 0,
    'request-timeout': 60,
    'generation-database': 'none',
    'suppress-health-check': 'all',
  };
  const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
  // Left in the document, since it also tries each method that a path seems to lack.
  flags.push(...chosen.map(({ name }) => `--include-operation-id=${name}`));
  const running = launch('schemathesis', ['run', 'openapi.json', '--no-shrink', '--no-color', ...flags], {
    cwd,
    env: { no_proxy: '127.0.0.1' },
  });
  onTestFinished(() => running.kill());
  const { code, stdout, stderr } = await running.exited;

  expect(bus.logs.filter(({ message }) => message === 'A request failed')).toEqual([]);
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain(`Tested: ${chosen.length}\n`);
  return chosen.filter((operation) => !wasReached(operation)).map(({ name }) => name);
}

describeWith(['schemathesis', 'initdb'], 'generated requests get no 500, and no reply off its schema', () => {
  it('on a bus that works, and has one row of each kind', SLOW, async () => {
    const shutIn = await shutInBus();
    const rows = await createOneOfEverything(shutIn.caller, shutIn.caller);
    rows.ids.roles = (await shutIn.caller.post('/api/access/roles', { group: MARK })).id;
    // Before anything is generated: even a literal, allowed address has led only to the proxy.
    expect(shutIn.proxy.tunnels).not.toEqual([]);
    expect(shutIn.dialled).toContain(new URL(shutIn.proxy.url).host);
    expect(shutIn.strayConnections()).toEqual([]);

    const refusing = [
      ...(await fuzz(shutIn, rows, (name, method) => method !== 'delete' && !SAVES_CONNECTOR.includes(name), 10)),
      // Last, so that the others still find their rows.
      ...(await fuzz(shutIn, rows, (_name, method) => method === 'delete', 10)),
    ];
    // A few need what cannot be generated, such as a signature. Many would mean that the run tests only refusals.
    expect(refusing.length, refusing.join()).toBeLessThan(10);
    expect(shutIn.strayConnections()).toEqual([]);
  });

  it('when they save connectors, on a bus that has no worker and is asked to test none', SLOW, async () => {
    const shutIn = await shutInBus({ role: 'api' });
    const fields = { name: MARK, code: MARK, type: 'http', config: { baseUrl: shutIn.proxy.url } };
    const { id } = await shutIn.caller.post('/api/workflows/connectors', fields);

    expect(await fuzz(shutIn, { ids: { connectors: id } }, (name) => SAVES_CONNECTOR.includes(name), 50)).toEqual([]);
    expect(shutIn.proxy.tunnels).toEqual([]);
    expect(shutIn.strayConnections()).toEqual([]);
  });
});
