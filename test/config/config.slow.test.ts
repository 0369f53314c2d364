// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a configuration file's references.
import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { receiver, useBus } from '../support/bus.js';
import { cli } from '../support/cli.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { POLICY } from '../support/with-chat.js';

const [RULES, AUDIT] = ['/api/workflows/automations', '/api/access/audit'];
const SECRETS = { TOKEN: 'MARKER-token', KEY: 'MARKER a+b&c', TEAM: 'MARKER-team' };

const fileFor = (url) => `
connectors:
  - code: erp
    name: ERP
    type: http
    config: {baseUrl: "${url}", authType: bearer}
    credentials:
      token: \${TOKEN}
definitions:
  - code: 007
    settings: {fieldLabels: {b: 乙, a: 甲}}
subscriptions:
  - code: ledger
    name: Costs \${TOKEN}
    events: [task.approved]
    connector: erp
    url: /events?key=\${KEY}
    maxAttempts: 3
    headers:
      X-Team: team \${TEAM}
    secret: \${NEVER_SET}
automations:
  - code: pay
    name: Pay
    definitionId: 9007199254740993
    trigger: approved
    actions:
      - {type: webhook, connector: erp, url: "/pay?key=\${KEY}"}
      - {type: webhook, connector: erp, url: "/pay?key=\${TEAM}"}
policy:
  digestAt: 08:30
`;

describeStore('configuration as code', () => {
  const bus = useBus({ host: { updateField() {} } });
  const run = (api, args, input, env = {}) =>
    cli(['config', ...args], { input, env: { ZENITH_URL: bus.url, ZENITH_API_KEY: api.key, ...env } }).exited;
  const apply = (api, file, env, ...flags) => run(api, ['apply', '-', ...flags], file, env);
  async function setUp() {
    const [api, server] = [await bus.tenant(), await receiver()];
    const file = fileFor(server.url);
    expect(await apply(api, file, SECRETS)).toMatchObject({
      code: 0,
      stderr: '',
      stdout: expect.stringContaining('Changes made: 5.'),
    });
    return { api, server, file };
  }

  it('reads references only in secrets, keeps those that are not set, and changes nothing the second time', async () => {
    const { api, server, file } = await setUp();
    const audited = await api.total(AUDIT);
    const exported = (await run(api, ['export'])).stdout;
    expect(exported).toMatch(
      /token: \$\{CONNECTOR_ERP_TOKEN\}.*code: "007".*b: 乙\s+a: 甲.*key=\$\{SUBSCRIPTION_LEDGER_URL_KEY\}/s,
    );
    for (const [again, env] of [
      [file, SECRETS],
      [file, {}],
      [exported.replaceAll('\n', '\r'), {}],
      [Buffer.from(`\ufeff${exported}`, 'utf16le'), {}],
    ])
      expect((await apply(api, again, env, '--prune')).stdout).toBe('Nothing changed.\n');
    expect(await api.total(AUDIT)).toBe(audited);
    expect(exported + JSON.stringify(await api.list(AUDIT))).not.toContain('MARKER');

    expect(await api.list(SUBSCRIPTIONS)).toMatchObject([{ code: 'ledger', name: 'Costs ${TOKEN}' }]);
    await api.publish();
    expect(await server.untilRequests(1)).toMatchObject([
      {
        url: '/events?key=MARKER%20a%2Bb%26c',
        headers: { authorization: 'Bearer MARKER-token', 'x-team': 'team MARKER-team' },
      },
    ]);
    await api.publish({ ...approval().ended('approved'), definitionId: '9007199254740993' });
    expect((await server.untilRequests(3)).slice(1).map(({ url }) => url)).toEqual([
      '/pay?key=MARKER%20a%2Bb%26c',
      '/pay?key=MARKER-team',
    ]);
  });

  it('plans without changing, and takes a field that is left out for its default', async () => {
    const { api, file } = await setUp();
    const edited = file.replace('    maxAttempts: 3\n', '').replace('b: 乙, a: 甲', 'a: 甲, b: 乙');
    const planned = await run(api, ['plan', '-', '--check'], edited, { TOKEN: 'MARKER-new' });
    expect(planned.code).toBe(1);
    expect(planned.stdout).toMatch(
      /update connectors erp.*credentials: changed.*settings.fieldLabels.*maxAttempts: 3 → 12.*make: 3/s,
    );
    expect((await run(api, ['plan', '-', '--check'], file)).code).toBe(0);

    await api.put(POLICY, { locale: 'en' });
    await apply(api, edited);
    expect([await api.list(SUBSCRIPTIONS), await api.get(POLICY)]).toMatchObject([
      [{ maxAttempts: 12 }],
      { locale: 'zh-CN' },
    ]);
  });

  it.each([
    ['maxAttempts: 3', 'maxAttemps: 3', /line 18: subscriptions\[0\].maxAttemps: unknown field/],
    [
      '    connector: erp\n',
      '    connector: crm\n',
      /line 16: subscriptions\[0\].connector: no connector has this code/,
    ],
    ['    connector: erp\n', '    connectorId: 1\n', /line 16: .*write connector/],
    ['    trigger: approved', '\ttrigger: approved', /line 26: /],
    ['    trigger: approved', '    name: Again', /line 26: Map keys must be unique/],
    ['automations:', '  - {code: ledger}\nautomations:', /line 22: .*is in this list twice/],
    ['    trigger: approved', '    trigger：approved', /line 26: .*full-width colon/],
    ['${NEVER_SET}', '${NEVER-SET}', /line 21: .*only letters, digits and _/],
    ['team ${TEAM}', '${TEAM}:${UNSET}', /line 20: .*set all of its references.*not set: UNSET/],
    ['automations:', 'automation:', /line 22: automation: unknown field/],
    ['connector: erp, url: "/pay', 'url: "http://10.0.0.1/pay', /line 28: automations\[0\].actions\[0\].url: /],
    ['${TOKEN}\ndef', '${UNSET}\ndef', /line 8: connectors\[0\].credentials.token: .*not set: UNSET/],
    ['policy:', 'tenants:\n  other: {alerts: []}\npolicy:', /line 31: tenants.other: .*another tenant/],
  ])('changes nothing, and gives the line, when %j is %j', async (right, wrong, complaint) => {
    const api = await bus.tenant();
    const { code, stderr } = await apply(
      api,
      fileFor('http://127.0.0.1:1').replace(right, () => wrong),
      SECRETS,
    );
    expect([code, stderr]).toEqual([1, expect.stringMatching(complaint)]);
    expect([await api.total(CONNECTORS), await api.total(AUDIT, { targetType: 'connector' })]).toEqual([0, 0]);
  });

  it('does not send a kept secret to another server, and needs the permissions of the API', async () => {
    const { api, server, file } = await setUp();
    const moved = file.replace('    connector: erp\n', '').replace('url: /events', 'url: http://127.0.0.1:1/events');
    expect((await apply(api, moved)).stderr).toMatch(/another server.*not set: KEY/);
    const editor = await bus.tenant(['workflow:event-subscription:edit'], api.tenantId);
    const another = `subscriptions: [{code: new, name: New, events: [task.approved], url: "${server.url}"}]`;
    expect((await apply(editor, another)).stderr).toContain('workflow:event-subscription:create');
    expect((await apply(editor, 'subscriptions: []', {}, '--prune')).stderr).toContain(
      'workflow:event-subscription:delete',
    );
    expect((await apply(editor, file)).stderr).toContain('workflow:connector:edit');
  });

  it('never gives a kept secret to a look-alike action, nor drops one that the file lists', async () => {
    const { api, file } = await setUp();
    const withoutFirst = file.replace(/ +- \{type: webhook.*KEY.*\n/, '');
    expect((await apply(api, withoutFirst)).stderr).toMatch(/line 28: .*differ only in their secrets/);
    expect((await apply(api, withoutFirst, SECRETS)).code).toBe(0);

    const basic = (port) =>
      `connectors: [{code: b, name: B, type: http, config: {baseUrl: "http://127.0.0.1:${port}", authType: basic}, credentials: {username: bus, password: "\${TOKEN}"}}]`;
    await apply(api, basic(1), SECRETS);
    expect((await apply(api, basic(2))).stderr).toMatch(/credentials.password: .*another server/);
  });

  it('moves what uses a connector to a new one in one file, and keeps a template in a query value', async () => {
    const [{ api, server, file }, next] = [await setUp(), await receiver()];
    const moved = file.replaceAll('erp', 'erp2').replace(server.url, next.url);
    expect((await apply(api, moved, { ...SECRETS, KEY: 'PO {{instanceId}}' }, '--prune')).stderr).toBe('');
    await api.publish({ ...approval({ instanceId: 5 }).ended('approved'), definitionId: '9007199254740993' });
    expect((await next.untilRequests(2))[0].url).toBe('/pay?key=PO%205');
  });

  it('tells a null from nothing in the fields of a rule', async () => {
    const api = await bus.tenant();
    const rule = (field) =>
      `automations: [{code: r, name: R, definitionId: 1, trigger: approved, actions: [{type: updateField, fields: {${field}: null}}]}]`;
    await apply(api, rule('hold'));
    expect((await apply(api, rule('iban'))).stdout).toContain('Changes made: 1.');
  });

  it('prunes only within the tenants and kinds that a file names', async () => {
    const [{ api }, other] = [await setUp(), await setUp()];
    const only = (lists) => `tenants:\n  ${api.tenantId}: {${lists}}`;
    await apply(bus.admin, only('subscriptions: []'));
    expect((await apply(bus.admin, only('subscriptions: [], connectors: []'), {}, '--prune')).stderr).toContain(
      'still used by',
    );
    const totals = (caller) => Promise.all([SUBSCRIPTIONS, RULES, CONNECTORS].map((path) => caller.total(path)));
    expect(await totals(api)).toEqual([1, 1, 1]);
    await apply(bus.admin, only('subscriptions: [], definitions: []'), {}, '--prune');
    expect([await totals(api), (await api.get('/api/workflows/definitions/007')).settings]).toEqual([[0, 1, 1], null]);
    await apply(bus.admin, only('connectors: [], automations: []'), {}, '--prune');
    expect([await totals(api), await totals(other.api)]).toEqual([
      [0, 0, 0],
      [1, 1, 1],
    ]);
  });

  it("gives a row from the API a code that outlives its name, and refers to the platform's connector as that", async () => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    const shared = await bus.admin.post(CONNECTORS, {
      name: 'Gateway',
      code: 'gateway',
      type: 'http',
      config: { baseUrl: url },
      shared: true,
    });
    const first = await api.subscribe('/a', { name: '财务 ERP', connectorId: shared.id });
    const second = await api.subscribe(url, { name: '财务 ERP' });
    expect([(await api.put(`${SUBSCRIPTIONS}/${first.id}`, { name: 'Renamed' })).code, second.code]).toEqual([
      '财务-ERP',
      '财务-ERP-2',
    ]);
    expect((await api.request('PUT', `${SUBSCRIPTIONS}/${second.id}`, { code: '财务-ERP' })).error).toBe('code_in_use');
    const { stdout } = await run(api, ['export']);
    expect(stdout).toMatch(/connector:\s+platform: gateway/);
    expect((await apply(await bus.tenant(), stdout)).stdout).toContain('Changes made: 2.');
  });
});
