import { expect, it } from 'vitest';
import { credential, setting, text, z } from '../../src/connector.ts';
import { goTo } from '../support/browser.js';
import { receiver } from '../support/bus.js';
import { newAuthority } from '../support/certificates.js';
import { CONNECTORS, SUBSCRIPTIONS } from '../support/client.js';
import { button, choose, describeConsole, dialog, fill, save, seriousViolations } from '../support/console.js';
import { CLIENT, startProvider } from '../support/oauth.js';

const instance = { title: '采购', status: 'approved', initiatorId: 7, formData: { amount: 19.99 } };
const APPROVED = { type: 'instance.approved', instanceId: 1, definitionId: 1, instance };

const fax = {
  name: 'fax',
  label: text('Fax', '传真'),
  kind: 'bot',
  settings: {
    number: setting(z.string().regex(/^\d+$/), text('<b>Number</b>', '号码')),
    paper: setting(z.enum(['a4', 'letter']).default('a4'), 'Paper', { options: { letter: 'US Letter' } }),
    pin: credential(z.string().optional(), 'PIN', { when: { setting: 'paper', is: 'letter' }, isNeeded: true }),
  },
  addresses: () => [],
  open: () => ({}),
};

describeConsole('setting up systems in the console', { needs: ['openssl'], connectorTypes: [fax] }, (bus, openAs) => {
  it('draws the form of an added type, and offers its connector wherever its kind will do', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/connectors');
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Type', 'Fax');
    await choose(page, dialog(page), 'Paper', 'US Letter');
    await fill(page, { Name: 'Office', Code: 'office', '<b>Number</b>': 'x', PIN: '1234' });
    page.provoked = 400;
    await button(page, 'Save').click();
    await dialog(page).locator('.ant-form-item-explain-error').waitFor();
    await fill(page, { '<b>Number</b>': '110' });
    await save(page);
    expect(await api.list(CONNECTORS)).toMatchObject([
      { config: { number: '110', paper: 'letter' }, hasCredentials: true },
    ]);

    await goTo(page, '/notifications');
    await page.getByRole('tab', { name: 'Alerts' }).click();
    await page.getByRole('button', { name: /^(New|Add)/ }).click();
    await choose(page, dialog(page), '* Send through', 'Office · Fax');
  });

  it('shows a misspelt field before a template is saved, and makes a feed', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/subscriptions');
    await api.publish(APPROVED);
    await button(page, 'New subscription').click();
    await fill(page, { Name: 'Warehouse', URL: 'http://127.0.0.1:9/' });
    await choose(page, dialog(page), 'Delivery', 'The receiver pulls them');
    await page.getByTitle('instance.approved').click();
    await page.getByText('Filter and body').click();
    const preview = page.getByRole('region', { name: 'Preview' });
    await fill(page, { 'Body template': '{"fen": "{{formData.amout | times: 100}}"}' });
    await preview.getByText('None of them has formData.amout').waitFor();
    expect(await seriousViolations(page)).toEqual([]);
    await fill(page, { 'Body template': '{"fen": "{{formData.amount | times: 100}}"}' });
    await preview.getByText('"fen": 1999').waitFor();
    await save(page);

    await button(page, 'How to pull').click();
    const [{ id, mode }] = await api.list(SUBSCRIPTIONS);
    await dialog(page).getByText(`${bus.url}${SUBSCRIPTIONS}/${id}/feed`).waitFor();
    expect(mode).toBe('pull');
  });

  it('sets up OAuth2 and mutual TLS, and removes the certificate again', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/connectors');
    const [provider, authority] = [await startProvider(), newAuthority()];
    const bank = await receiver(undefined, { ...authority.issue('bank'), ca: authority.cert, requestCert: true });
    const { cert, key } = authority.issue('bus');
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Authentication', 'OAuth2');
    await page.getByText('Private authority and client certificate').click();
    await fill(page, {
      ...{ Name: 'Bank', Code: 'bank', 'Base URL': `https://127.0.0.1:${bank.port}` },
      ...{ 'Token URL': provider.tokenUrl, 'Client ID': CLIENT.id, 'Client Secret': CLIENT.secret },
      ...{ Resource: 'urn:example:bank' },
      ...{ "A private authority's certificate": authority.cert, 'Client certificate': cert, 'Its private key': key },
    });
    await save(page);
    await page.getByText('Certificate until').waitFor();
    const [{ id, config }] = await api.list(CONNECTORS);
    expect(config.resource).toBe('urn:example:bank');
    expect(await api.post(`${CONNECTORS}/${id}/test`)).toMatchObject({ ok: true });

    await button(page, 'Edit').click();
    await fill(page, { 'Client Secret': CLIENT.secret });
    await page.getByLabel('Remove the stored credentials').click();
    await save(page);
    expect(await api.get(`${CONNECTORS}/${id}`)).toMatchObject({ certExpiresAt: null, hasCredentials: true });
  });

  it('warns of a test that got a 404', async () => {
    const [api, erp] = [await bus.tenant(), await receiver()];
    erp.answerProbe = () => 404;
    await api.post(CONNECTORS, { name: 'ERP', code: 'erp', type: 'http', config: { baseUrl: erp.url } });
    const page = await openAs(api, '/connectors');
    await button(page, 'Test').click();
    await button(page, 'Run the test').click();
    await dialog(page).locator('.ant-alert-warning').getByText('The receiver answered HTTP 404').waitFor();
  });

  it("sets up a relay's TLS and greeting", async () => {
    const [api, { cert }] = [await bus.tenant(), newAuthority()];
    const page = await openAs(api, '/connectors');
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Type', 'Email');
    await page.getByText('TLS and greeting').click();
    await choose(page, dialog(page), 'STARTTLS', 'Required');
    await fill(page, {
      ...{ Name: 'Relay', Code: 'relay', 'SMTP hostname': '127.0.0.1', 'From address': 'bus@corp.test' },
      ...{ 'Name to greet with (EHLO)': 'bus.corp.test', "A private authority's certificate": cert },
    });
    await save(page);
    expect(await api.list(CONNECTORS)).toMatchObject([
      { config: { tls: 'required', clientName: 'bus.corp.test', caCert: cert } },
    ]);
  });

  it('sets up both brokers, and a subscription to a topic', async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/connectors');
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Type', 'Email');
    await choose(page, dialog(page), 'Type', 'RabbitMQ');
    await fill(page, { Name: 'Rabbit', Code: 'r', Hostname: '127.0.0.1', 'User name': 'bus', Password: 'word' });
    await save(page);
    await button(page, 'New connector').click();
    await choose(page, dialog(page), 'Type', 'Kafka');
    await fill(page, { Brokers: '127.0.0.1:9,', Name: 'Stream', Code: 'k' });
    await save(page);
    const [kafka, rabbit] = await api.list(CONNECTORS);
    expect([kafka.config.brokers, rabbit.config.port ?? 5672]).toEqual([['127.0.0.1:9'], 5672]);

    await goTo(page, '/subscriptions');
    await button(page, 'New subscription').click();
    await choose(page, dialog(page), 'Connector', 'Stream · Kafka');
    await fill(page, { Name: 'Data', Topic: 'approvals' });
    await page.getByTitle('instance.approved').click();
    await save(page);
    expect(await api.list(SUBSCRIPTIONS)).toMatchObject([{ connectorId: kafka.id, url: 'approvals' }]);
  });

  it("gives an automation a condition of success, and shows its run's body", async () => {
    const api = await bus.tenant();
    const page = await openAs(api, '/automations');
    const erp = await receiver(() => ({ body: { code: 0 } }));
    const actions = [{ type: 'webhook', url: erp.url, bodyTemplate: { fen: '{{formData.amount | times: 100}}' } }];
    await api.post('/api/workflows/automations', { name: 'ERP', definitionId: 1, trigger: 'approved', actions });
    await button(page, 'Edit').click();
    await fill(page, { 'It succeeded only when': 'response.body.code == 0' });
    await save(page);
    expect((await api.list('/api/workflows/automations'))[0].actions).toMatchObject([
      { successWhen: 'response.body.code == 0' },
    ]);
    await api.publish(APPROVED);
    await api.untilIdle();
    await page.getByRole('tab', { name: 'Runs' }).click();
    await button(page, 'Body').click();
    await dialog(page).getByText('"fen": 1999').waitFor();
  });
});
