// A real Camunda 7 in a process of its own, and gateways to it that a test can watch and break.

import { readFileSync } from 'node:fs';
import path from 'node:path';
import { mapValues } from '../../src/base/collections.ts';
import { launch, ROOT } from './cli.js';
import { CONNECTORS, SOURCES } from './client.js';
import { scratchFolder } from './databases.js';
import { classPathOf } from './maven.js';
import { findProgram } from './programs.js';
import { freePort } from './wait.js';

const MODULE = `${ROOT}test/sources/camunda-host`;
const CREDENTIALS = { username: 'bus', password: 'camunda-password-for-tests' };
const Authorization = `Basic ${btoa(`${CREDENTIALS.username}:${CREDENTIALS.password}`)}`;
const typed = (variables) => mapValues(variables, (value) => ({ value }));

/** The first start downloads Camunda. */
export async function startCamunda() {
  const [jars, port] = [await classPathOf(MODULE, scratchFolder(), 'compile'), await freePort()];
  const args = [
    '-XX:TieredStopAtLevel=1',
    '-XX:+UseSerialGC',
    '-Duser.timezone=Asia/Shanghai',
    '-cp',
    [`${MODULE}/target/classes`, jars].join(path.delimiter),
  ];
  const running = launch(findProgram('java'), [...args, 'zenithbus.camunda.CamundaHost', `--server.port=${port}`]);
  const origin = `http://127.0.0.1:${port}`;

  async function call(method, route, body) {
    const isJson = !(body instanceof FormData);
    const headers = { Authorization, ...(isJson && { 'Content-Type': 'application/json' }) };
    const response = await fetch(`${origin}/engine-rest${route}`, {
      method,
      headers,
      body: isJson ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${route}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }
  const engine = {
    call,
    stop: running.kill,
    tasks: (id) => call('GET', `/task?processInstanceId=${id}&maxResults=100`),
    start: async (key, variables, businessKey) =>
      (await call('POST', `/process-definition/key/${key}/start`, { variables: typed(variables), businessKey })).id,
    set: (id, variables) => call('POST', `/process-instance/${id}/variables`, { modifications: typed(variables) }),
    /** Acts on the instance's open task, or on this assignee's. */
    async act(id, verb, body, assignee) {
      const task = (await engine.tasks(id)).find((each) => !assignee || each.assignee === assignee);
      await call('POST', `/task/${task.id}/${verb}`, body);
    },
    complete: (id, variables, assignee) => engine.act(id, 'complete', { variables: typed(variables) }, assignee),
    /** Passes a request on, as the answer of a loopback server. */
    async forward({ method, url, headers, body }) {
      const passed = { Authorization: headers.authorization, 'Content-Type': 'application/json' };
      const response = await fetch(origin + url, { method, headers: passed, body: body || undefined });
      return { status: response.status, body: await response.text() };
    },
    async connect(api, fields, baseUrl = origin) {
      const config = { baseUrl: `${baseUrl}/engine-rest`, authType: 'basic' };
      const { id: connectorId } = await api.post(CONNECTORS, {
        name: 'bpm',
        code: 'bpm',
        type: 'http',
        config,
        credentials: CREDENTIALS,
      });
      return api.post(SOURCES, {
        name: 'BPM',
        type: 'camunda7',
        connectorId,
        ...fields,
        config: { pollSec: 0.2, ...fields?.config },
      });
    },
  };

  try {
    await running.untilPrinted(/Started CamundaHost/, 120_000);
    const form = new FormData();
    form.append('model', new Blob([readFileSync(`${ROOT}test/sources/purchase.bpmn`)]), 'purchase.bpmn');
    await call('POST', '/deployment/create', form);
    await call('POST', '/group/create', { id: 'finance' });
    for (const [id, lastName, firstName] of [
      ['fay', '财务', '甲'],
      ['fred', '财务', '乙'],
    ]) {
      await call('POST', '/user/create', { profile: { id, lastName, firstName }, credentials: { password: id } });
      await call('PUT', `/group/finance/members/${id}`);
    }
  } catch (error) {
    await running.kill();
    throw error;
  }
  return engine;
}
