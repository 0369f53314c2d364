// Runs the `http` blocks of a page of the manual against a new bus. A block is one of three things:
//
//   POST /api/…                     a request to the bus, made with the admin key unless it has an Authorization
//   HTTP/1.1 200 OK                 the whole reply to the request before it
//   POST https://erp.example.com/…  a request that the bus has sent to a receiver
//
// Comments set the scene without showing on the page. A request inside a comment needs no reply, but must get a 200.
//
//   <!-- bus: {"deliveryTimeoutMs": 300} -->   options of the page's bus
//   <!-- erp.example.com: 500 {"code": 1} -->  how a receiver answers from here on; or `hang`, `reset` or `down`
import { STATUS_CODES } from 'node:http';
import { ownBus, receiver, signToken } from './bus.js';
import { ADMIN_KEY } from './client.js';
import { differences } from './docs-compare.js';
import { hang, reset } from './server.js';
import { until } from './wait.js';

const STEP = /^```http\n(?<block>[\s\S]*?)^```$|^<!-- (?<name>bus|[\w.-]+\.example\.com): (?<value>.*) -->$/dgm;
const HOST = { startWorkflow: () => ({ instanceId: 2001 }), updateField() {}, actOnTask() {} };
const WIDTH = 110;

function parseMessage(text) {
  const [head, ...body] = text.trim().split('\n\n');
  const [startLine, ...headers] = head.split('\n');
  return {
    startLine,
    headers: Object.fromEntries(headers.map((header) => header.split(/: (.*)/, 2))),
    body: body.join('\n\n') || undefined,
  };
}

/** The page's steps in order. A request to the bus carries its printed reply. */
export function stepsOf(markdown) {
  const steps = [];
  for (const { groups, index, indices } of markdown.matchAll(STEP)) {
    if (groups.name) {
      steps.push({ name: groups.name, value: groups.value });
      continue;
    }
    const before = markdown.slice(0, index);
    const message = { ...parseMessage(groups.block), line: before.split('\n').length, span: indices.groups.block };
    if (!message.startLine.startsWith('HTTP/')) {
      steps.push({ ...message, hidden: before.lastIndexOf('<!--') > before.lastIndexOf('-->') });
    } else if (steps.at(-1)?.startLine && !steps.at(-1).reply) steps.at(-1).reply = message;
    else throw new Error(`The reply at line ${message.line} follows no request`);
  }
  return steps;
}

/** JSON with as many short members on a line as fit. */
function formatJson(value, indent = '', used = 0) {
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const inner = `${indent}  `;
  const members = Object.entries(value).map(([key, member]) => {
    const label = Array.isArray(value) ? '' : `${JSON.stringify(key)}: `;
    return label + formatJson(member, inner, label.length);
  });
  const flat = open + members.join(', ') + close;
  if (!flat.includes('\n') && indent.length + used + flat.length < WIDTH) return flat;
  const lines = [];
  for (const member of members) {
    const joined = `${lines.at(-1)}, ${member}`;
    if (lines.length > 0 && !joined.includes('\n') && inner.length + joined.length < WIDTH) lines.splice(-1, 1, joined);
    else lines.push(member);
  }
  return `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${indent}${close}`;
}

function printMessage({ startLine, headers, body }) {
  const head = [startLine, ...Object.entries(headers).map((header) => header.join(': '))].join('\n');
  return body === undefined ? `${head}\n` : `${head}\n\n${formatJson(body)}\n`;
}

/** A bus whose example hostnames lead to loopback receivers, and which can reach nothing else. */
async function startScene(markdown, options) {
  const servers = new Map();
  const hostnames = new Set(markdown.match(/(?<=https:\/\/)[\w.-]+\.example\.com/g));
  for (const hostname of hostnames) servers.set(hostname, await receiver());
  const scene = { servers, isCreating: false, tenantKeys: new Map(), realValues: new Map() };

  // A broker or a mail server has no receiver here. Its hostname resolves only for the check on saving.
  async function resolver(hostname) {
    if (!servers.has(hostname) && !scene.isCreating) throw new Error(`No receiver stands for ${hostname}`);
    return [{ address: '127.0.0.1', family: 4 }];
  }
  const defaults = { host: HOST, retryBaseMs: 30_000, publicUrl: 'https://bus.example.com' };
  scene.bus = await ownBus({ ...defaults, ...options, resolver });

  const origins = [...servers].map(([hostname, { port }]) => [`https://${hostname}`, `http://${hostname}:${port}`]);
  const addresses = [...servers.values()].map(({ port }) => ['203.0.113.10:443', `127.0.0.1:${port}`]);
  scene.toReal = (text) =>
    [...origins, ...scene.realValues].reduce((result, [printed, real]) => result.replaceAll(printed, real), text);
  scene.toPrinted = (text) =>
    [...origins, ...addresses].reduce((result, [printed, real]) => result.replaceAll(real, printed), text);
  return scene;
}

async function setAnswer(server, answer) {
  if (answer === 'down') return server.close();
  const [status, body] = answer.split(/ (.*)/, 2);
  server.answer = { hang, reset }[answer] ?? (() => ({ status: Number(status), body }));
}

async function authorizationFor({ bus, tenantKeys, toReal }, printed = `Bearer ${ADMIN_KEY}`) {
  const [, userId, tenantId] = /<(?:token of user (\w+)|key of tenant (\w+))>/.exec(printed) ?? [];
  if (userId) return `Bearer ${await signToken({ sub: userId })}`;
  if (!tenantId) return toReal(printed);
  if (!tenantKeys.has(tenantId)) tenantKeys.set(tenantId, (await bus.tenant(['*'], tenantId)).key);
  return `Bearer ${tenantKeys.get(tenantId)}`;
}

/** Waits for the work that the last request caused, so that ids are given out in the same order on every run. */
async function untilQuiet({ bus }) {
  const busy = `
    select from zenith_bus.workflow_jobs
    where status = 'running' or status in ('pending', 'retrying') and not held and run_at <= now() + interval '1 second'
      and (job_type = 'event_dispatch' or now() < $1::timestamptz + interval '3 seconds')`;
  // A job that is due may be held back by a pause, so it is waited for only briefly.
  const since = new Date().toISOString();
  await until(async () => (await bus.sql(busy, since)).length === 0);
}

async function callBus(scene, { startLine, headers, body }) {
  const [method, path] = startLine.split(' ');
  const sent = { ...headers, Authorization: await authorizationFor(scene, headers.Authorization) };
  scene.isCreating = method === 'POST' && /\/(connectors|event-subscriptions)$/.test(path);
  const reply = await scene.bus.admin.request(method, scene.toReal(path), body && scene.toReal(body), sent);
  scene.isCreating = false;
  return {
    startLine: `HTTP/1.1 ${reply.status} ${STATUS_CODES[reply.status]}`,
    headers: {},
    body: JSON.parse(scene.toPrinted(reply.text)),
  };
}

/** The latest request that a receiver got at the printed path, with the headers that the page prints. */
async function lastReceived({ servers, toPrinted }, { startLine, headers }) {
  const { origin, hostname, pathname } = new URL(startLine.split(' ')[1]);
  const request = await until(() => servers.get(hostname).requests.findLast(({ url }) => url.startsWith(pathname)));
  return {
    startLine: `${request.method} ${origin}${request.url}`,
    headers: Object.fromEntries(Object.keys(headers).map((name) => [name, request.headers[name.toLowerCase()]])),
    body: request.body ? JSON.parse(toPrinted(request.body)) : undefined,
  };
}

/**
 * Gives each printed message that differs from the real one: its line, how it differs, its place in the text, and the
 * real message as it would be printed. A GET is repeated for up to `patienceMs` while its reply differs. A
 * difference that `isExpected` does not count.
 */
export async function runExamples(markdown, patienceMs = 5_000, isExpected = (_difference) => false) {
  const steps = stepsOf(markdown);
  const scene = await startScene(markdown, JSON.parse(steps.find(({ name }) => name === 'bus')?.value ?? '{}'));
  const supplied = steps.flatMap(({ startLine, body }) => (/^\w+ \//.test(startLine) ? [startLine, body] : [])).join();
  const mismatches = [];

  async function check({ startLine, headers, body, line, span }, fetchReal, mayRepeat) {
    const printed = { startLine, headers, body: body && JSON.parse(body) };
    const deadline = Date.now() + (mayRepeat ? patienceMs : 0);
    await until(async () => {
      const [real, realValues] = [await fetchReal(), new Map(scene.realValues)];
      const found = differences(printed, real, { supplied, realValues }).filter((text) => !isExpected(text));
      if (found.length > 0 && Date.now() < deadline) return false;
      const rewritten = [...realValues].reduce(
        (text, [shown, value]) => text.replaceAll(value, shown),
        printMessage(real),
      );
      if (found.length > 0) mismatches.push({ line, differences: found, span, real: rewritten });
      scene.realValues = realValues;
      return true;
    });
  }

  for (const step of steps.filter(({ name }) => name !== 'bus')) {
    if (step.name) await setAnswer(scene.servers.get(step.name), step.value);
    else if (step.startLine.includes(' https://')) await check(step, () => lastReceived(scene, step), true);
    else if (step.startLine.startsWith('GET') && step.reply) await check(step.reply, () => callBus(scene, step), true);
    else {
      const real = await callBus(scene, step);
      if (step.reply) await check(step.reply, () => real, false);
      else if (!step.hidden) throw new Error(`The request at line ${step.line} shows no reply`);
      else if (real.body.code !== 0) throw new Error(`The request at line ${step.line} failed: ${real.body.message}`);
      await untilQuiet(scene);
    }
  }
  return mismatches;
}
