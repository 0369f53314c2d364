// The manual, held against the code.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { PERMISSIONS } from '../../src/api/permissions.ts';
import { readConfiguration, SECRET_VARIABLES, VARIABLES } from '../../src/cli/environment.ts';
import { createBus, EVENT_TYPES } from '../../src/index.ts';
import { verifySignature } from '../../src/verify.ts';
import { ownBus, subscribed, useBus } from '../support/bus.js';
import { cli, ROOT } from '../support/cli.js';
import { ENCRYPTION_KEY, SUBSCRIPTIONS } from '../support/client.js';
import { newDatabase, scratchFolder } from '../support/databases.js';
import { runSnippet, snippet, snippets } from '../support/docs.js';
import { shell } from '../support/install.js';
import { describeWith } from '../support/needs.js';
import { until } from '../support/wait.js';

const PAGES = [
  'README.md',
  'README.zh-CN.md',
  'CONTRIBUTING.md',
  ...readdirSync(`${ROOT}docs`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const read = (page) => readFileSync(ROOT + page, 'utf8');
const MANUAL = PAGES.map(read).join('\n');
const cellsOf = (page) =>
  read(page)
    .split('\n')
    .filter((line) => line.startsWith('| `'))
    .map((line) =>
      line
        .split('|')
        .slice(1)
        .map((cell) => cell.trim().replaceAll('`', '')),
    );

describe('the manual', () => {
  const resolver = async () => [{ address: '127.0.0.1', family: 4 }];
  const bus = useBus({ resolver, host: { startWorkflow() {}, updateField() {} } });

  it('lists every setting, with its option and its default', () => {
    const rows = cellsOf('docs/settings.md').filter(([name]) => /^[A-Z_]+$/.test(name));
    expect(rows.map(([name]) => name).sort()).toEqual(Object.values(VARIABLES).sort());
    const { settings, ...rest } = readConfiguration({}, {});
    for (const [key, variable] of Object.entries(VARIABLES)) {
      const [, option, stated] = rows.find(([name]) => name === variable);
      const actual = { ...rest, ...rest.database, ...settings }[key];
      if (key in settings) expect(option).toBe(key);
      if (key !== 'timeZone' && actual !== undefined && !Array.isArray(actual))
        expect(stated, variable).toBe(String(actual));
    }
    const [, inFiles] = /## Secrets in files(.*?)\n## /s.exec(read('docs/settings.md'));
    for (const name of SECRET_VARIABLES) expect(inFiles).toContain(`\`${name}\``);
    const known = [...Object.values(VARIABLES), ...SECRET_VARIABLES.map((name) => `${name}_FILE`)];
    const mentioned = new Set(MANUAL.match(/\bZENITH_[A-Z_]+/g));
    expect([...mentioned].filter((name) => !known.includes(name)).sort()).toEqual([
      'ZENITH_ADMIN_TOKEN',
      'ZENITH_API_KEY',
      'ZENITH_NEW_ENCRYPTION_KEY',
      'ZENITH_URL',
    ]);
  });

  it('lists every command, permission, event type and metric', async () => {
    const commands = (await cli(['--help']).exited).stdout
      .split('Commands:')[1]
      .match(/(?<=^ {2})\w[\w-]*/gm)
      .filter((name) => name !== 'help');
    for (const command of commands) expect(read('docs/settings.md')).toContain(`\`${command}\``);
    const documented = cellsOf('docs/api.md').flatMap(([resources, actions]) =>
      resources
        .split(', ')
        .flatMap((resource) => actions.split(', ').map((action) => `workflow:${resource}:${action}`)),
    );
    expect(documented).toEqual(expect.arrayContaining([...PERMISSIONS]));
    for (const type of EVENT_TYPES) expect(read('docs/events.md')).toContain(`\`${type}\``);
    const metrics = (await bus.admin.request('GET', '/metrics')).text.match(/(?<=# TYPE )zenith_\w+/g);
    expect([...new Set(read('docs/operating.md').match(/zenith_[a-z_]+/g))].sort()).toEqual(metrics.sort());
  });

  it('names only routes that exist, and every resource that has any', () => {
    const routes = bus.parts.app.routes.map(({ method, path: served }) => ({
      method,
      served: `${served.replace(/:\w+/g, '{}')}/`,
      pattern: served.split('/'),
    }));
    const named = [...MANUAL.matchAll(/`(GET|POST|PUT|PATCH|DELETE) …?(\/[^`\s?]*)/g)];
    expect(named.length).toBeGreaterThan(50);
    // An example may have a value in place of a parameter.
    const fits = (part, expected) =>
      part === expected || (expected?.startsWith(':') && /^(\{\w+\}|\d+|purchase)$/.test(part));
    const exists = ([, method, written]) => {
      const parts = written.split('/').filter(Boolean);
      return routes.some(
        (route) =>
          route.method === method && parts.every((part, at) => fits(part, route.pattern.at(at - parts.length))),
      );
    };
    expect(named.filter((match) => !exists(match)).map(([text]) => text)).toEqual([]);

    const resources = routes.flatMap(
      ({ served }) => /^\/api\/(?:workflows|access|me)\/([\w-]+)/.exec(served)?.[1] ?? [],
    );
    expect([...new Set(resources)].filter((resource) => !new RegExp(`[/\`]${resource}\\b`).test(MANUAL))).toEqual([]);
  });

  it('has no link that leads nowhere', () => {
    const anchorsOf = (file) =>
      [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\p{L}\d -]/gu, '')
          .replaceAll(' ', '-'),
      );
    const broken = PAGES.flatMap((page) =>
      [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, target, anchor]) => {
        const file = target ? path.join(ROOT, path.dirname(page), target) : ROOT + page;
        return existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)) ? [] : `${page}: ${link}`;
      }),
    );
    expect(broken).toEqual([]);
  });

  it('has no table cell of more than 120 characters', () => {
    const visible = (cell) => cell.replace(/\]\([^)]*\)|[[`*\\]/g, '').trim();
    const crowded = PAGES.flatMap((page) =>
      (read(page).match(/^ *\|.*/gm) ?? [])
        .flatMap((row) => row.split(/(?<!\\)\|/).map(visible))
        .filter((cell) => cell.length > 120 && !/^[-:]+$/.test(cell))
        .map((cell) => `${page}: ${cell}`),
    );
    expect(crowded).toEqual([]);
  });

  it('gives the same commands in both READMEs', () => {
    const commandsOf = (page) => snippets(page, 'sh').map((code) => code.replace(/ *#.*/g, ''));
    expect(commandsOf('README.zh-CN.md')).toEqual(commandsOf('README.md'));
  });

  describeWith(['bash', 'curl'], 'has shell snippets that', () => {
    it('publish and subscribe, and a receiver that verifies the result', async () => {
      const { api, server } = await subscribed(bus, undefined, { secret: 's' });
      for (const page of ['docs/events.md', 'docs/api.md']) {
        expect(
          JSON.parse(await shell(snippet(page, 'sh', 'curl'), ROOT, { ZENITH_URL: bus.url, ZENITH_API_KEY: api.key }))
            .code,
        ).toBe(0);
      }
      const [request] = await server.untilRequests(1);
      const scope = { verifySignature, request, body: request.raw, secret: 's' };
      expect(await runSnippet('docs/subscriptions.md', 'verifySignature', scope, 'event')).toMatchObject({
        eventId: 'approve-10011',
      });
    });
  });

  describeWith(['bash', 'initdb'], 'has a move to PostgreSQL that', () => {
    it('works as printed', async () => {
      const folder = scratchFolder();
      const source = await ownBus({ encryptionKey: undefined });
      await source.admin.subscribe('http://127.0.0.1:1/', { secret: 'moved' });
      await source.stop();
      const POSTGRES_URL = await newDatabase('postgres');
      const commands = snippet('docs/operating.md', 'sh', '--moved').replaceAll(
        'npx zenith-bus',
        `node ${ROOT}dist/cli/main.js`,
      );
      await shell(`mv ${source.database.dataDir} data\n${commands}`, folder, { POSTGRES_URL });
      const { admin } = await ownBus({
        database: POSTGRES_URL,
        encryptionKey: readFileSync(path.join(folder, 'data/encryption.key'), 'utf8'),
      });
      expect((await admin.get(`${SUBSCRIPTIONS}/1/secret`)).secret).toBe('moved');
    });
  });

  it('has a rule and a filter that can be saved', async () => {
    const api = await bus.tenant();
    expect(
      (await api.request('POST', '/api/workflows/automations', snippet('docs/automations.md', 'json', 'trigger')))
        .status,
    ).toBe(200);
    await api.subscribe('http://127.0.0.1:1/', { filter: snippet('docs/subscription-options.md', 'text', 'formData') });
  });

  it('has a guide whose examples make the approval that it tells', async () => {
    const [guide, pressed] = ['docs/connect-your-engine.md', []];
    const own = await ownBus({ host: { actOnTask: (input) => void pressed.push(input) } });
    const holders = [];
    for (const json of snippets(guide, 'json')) {
      const { settings, input } = JSON.parse(json);
      if (settings) await own.admin.put('/api/workflows/definitions/purchase', json);
      else if (input) {
        const user = await own.asUser({ sub: input.userId });
        const [card] = await user.list('/api/me/cards');
        await user.post(`/api/me/cards/${card.id}/approve`, { comment: input.comment });
        expect([pressed, card.fields]).toEqual([[input], [{ name: '金额', value: '19800' }]]);
      } else {
        await own.admin.publish(json).then(own.admin.untilIdle);
        const open = await own.sql(`select user_id from zenith_bus.cards where state = 'open' order by 1`);
        holders.push(open.map(({ userId }) => userId).join());
      }
    }
    expect(holders).toEqual(['11,12', '', '21,22', '21,22', '23', '11', '']);
    const { history, sheets } = await own.admin.get('/api/workflows/instances/1001');
    expect(history.map(({ action }) => action).join(' ')).toBe(
      'submitted approved skipped claimed released transferred returned resubmitted approved finished',
    );
    expect(sheets).toHaveLength(1);
  });

  it('has a chat app, a bot route, a policy and preferences that can be saved', async () => {
    const [own, body] = [await ownBus({ resolver }), (page, word) => snippet(`docs/${page}.md`, 'json', word)];
    const credentials = { webhookUrl: 'http://127.0.0.1:1/' };
    await own.admin.post('/api/workflows/connectors', { name: 'Finance', code: 'finance', type: 'slack', credentials });
    await own.admin.post('/api/workflows/bot-routes', body('subscribers', 'connectorId'));
    await own.admin.post('/api/workflows/connectors', body('chat-apps', 'feishuApp'));
    await own.admin.put('/api/workflows/notification-policy', body('notifications', 'kinds'));
    const user = await own.asUser({ sub: '11' });
    expect((await user.put('/api/me/preferences', body('notifications', 'digest'))).digest).toBe(true);
  });

  it('has a first program that runs', async () => {
    const printed = [];
    const scope = {
      createBus,
      database: await newDatabase(),
      encryptionKey: ENCRYPTION_KEY,
      console: { log: (line) => printed.push(line) },
    };
    const embedded = await runSnippet('docs/integrating.md', 'createBus', scope, 'bus');
    onTestFinished(() => embedded.stop());
    expect(await until(() => printed[0])).toBe('财务审批');
  });
});
