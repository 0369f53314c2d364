// The alert rules and the dashboard, on a real Prometheus that scrapes the demo.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { receiver } from '../support/bus.js';
import { cli, launch, ROOT, succeed } from '../support/cli.js';
import { apiClient, CONNECTORS, SOURCES, SUBSCRIPTIONS } from '../support/client.js';
import { scratchFolder } from '../support/databases.js';
import { snippet } from '../support/docs.js';
import { describeWith } from '../support/needs.js';
import { owned } from '../support/processes.js';
import { ownPrometheus } from '../support/prometheus.js';

const [RULES, RULE_TESTS] = [`${ROOT}deploy/prometheus/alerts.yaml`, `${ROOT}deploy/prometheus/alerts.test.yaml`];
const rules = parse(readFileSync(RULES, 'utf8')).groups.flatMap((group) => group.rules);
const dashboard = JSON.parse(readFileSync(`${ROOT}deploy/grafana/dashboard.json`, 'utf8'));

const AWKWARD = 'a"} 1\n# \\n 付款';

/** Adds what the demo may lack: a tenant, whose id and code are awkward as labels, and a polled source. */
async function addTenant(api) {
  const { url } = await receiver(() => 503);
  const { id } = await api.subscribe(url, { tenantId: AWKWARD, code: 'pay"\\付款' });
  await api.post(`${SUBSCRIPTIONS}/${id}/pause`);
  const engine = await api.post(CONNECTORS, { name: 'down', code: 'down', type: 'http', config: { baseUrl: url } });
  await api.post(SOURCES, { name: 'down', type: 'camunda7', connectorId: engine.id });
}

/** With the manual's scrape configuration. */
function scrape(url, key) {
  const [job] = parse(snippet('docs/operating.md', 'yaml', 'scrape_configs')).scrape_configs;
  job.authorization.credentials_file = path.join(scratchFolder(), 'key');
  writeFileSync(job.authorization.credentials_file, `${key}\n`);
  job.static_configs[0].targets = [new URL(url).host];
  return ownPrometheus({ scrape_configs: [job], rule_files: [RULES] });
}

describeWith(['prometheus', 'promtool'], 'monitoring', () => {
  it('has alert rules that pass their cases, each with one in which it fires', async () => {
    await succeed(launch('promtool', ['check', 'rules', RULES]));
    await succeed(launch('promtool', ['test', 'rules', RULE_TESTS]));
    const cases = parse(readFileSync(RULE_TESTS, 'utf8')).tests.flatMap((test) => test.alert_rule_test);
    const fired = new Set(cases.filter((each) => each.exp_alerts.length > 0).map((each) => each.alertname));
    expect(fired).toEqual(new Set(rules.map((rule) => rule.alert)));
  });

  it("gives data for each of the dashboard's queries, and for each metric of the rules", {
    timeout: 360_000,
  }, async () => {
    const [, url, key] = await owned(cli(['demo'])).untilPrinted(/ZENITH_URL=(\S+) ZENITH_API_KEY=(\S+)/, 240_000);
    const api = apiClient(url, key);
    await addTenant(api);
    const ask = await scrape(url, key);

    const variables = { __rate_interval: '1m' };
    const fill = (query) => query.replace(/\$(\w+)/g, (_, name) => variables[name]);
    for (const { name, query, allValue } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(fill(query));
      const readValues = () => ask(`label/${label}/values`, { 'match[]': series });
      await expect.poll(readValues, { message: query }).not.toEqual([]);
      variables[name] = allValue ?? (await readValues())[0];
    }

    const queries = [
      ...dashboard.panels.flatMap((panel) => panel.targets.map(({ expr }) => fill(expr))),
      ...rules.flatMap(({ expr }) => expr.match(/zenith_\w+|\bup\{.*?\}/g)),
    ];
    async function findEmpty() {
      // Without attempts between two scrapes, a quantile is NaN.
      await api.publish();
      const answers = await Promise.all(queries.map((query) => ask('query', { query })));
      return queries.filter((_, at) => !answers[at].result.some(({ value }) => Number.isFinite(Number(value[1]))));
    }
    await expect.poll(findEmpty, { interval: 500 }).toEqual([]);

    // A scrape that runs out of time hides every series until the next, and has the bus down meanwhile.
    const query = 'zenith_target_paused_by_hand{tenant!=""}';
    const listPaused = async () => (await ask('query', { query })).result.map(({ metric }) => metric);
    const awkward = expect.objectContaining({ tenant: AWKWARD, kind: 'subscription', code: 'pay"\\付款' });
    await expect.poll(listPaused).toContainEqual(awkward);
    const listPending = async () => (await ask('alerts')).alerts.map(({ labels }) => labels.alertname);
    await expect.poll(listPending).toEqual(expect.arrayContaining(['ZenithBusTargetDead', 'ZenithBusSourceFailing']));
    await expect.poll(listPending).not.toContain('ZenithBusDown');
  });
});
