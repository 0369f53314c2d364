import { expect, it } from 'vitest';
import { receiver, useBus } from '../support/bus.js';
import { CONNECTORS } from '../support/client.js';
import { describeStore } from '../support/needs.js';

const [APPLY, AUDIT] = ['/api/workflows/config/apply', '/api/access/audit'];

const ruleWith = (action) => ({ code: 'r', name: 'R', definitionId: 1, trigger: 'approved', actions: [action] });

describeStore('applying a configuration', () => {
  const bus = useBus({ host: { updateField() {} } });

  it('names the field in the audit log when only a null has changed', async () => {
    const api = await bus.tenant();
    for (const field of ['hold', 'iban']) {
      const automations = [ruleWith({ type: 'updateField', fields: { [field]: null } })];
      await api.post(APPLY, { config: { automations } });
    }
    const [entry] = await api.list(AUDIT, { action: 'automation.update' });
    expect(entry.details.changes).toEqual([{ field: 'actions' }]);
  });

  it.each([
    ['subscriptions[0].connectorId', 'id_in_file', { connectorId: 1 }],
    ['subscriptions[0].connector', 'invalid_input', { connector: 'missing' }],
  ])('refuses %s under the name that the file has', async (path, error, fields) => {
    const api = await bus.tenant();
    const subscriptions = [{ code: 's', name: 'S', events: ['task.approved'], url: '/events', ...fields }];
    expect(await api.request('POST', APPLY, { config: { subscriptions } })).toMatchObject({
      error,
      issues: [{ path }],
    });
  });

  it("says `connector` where the API's refusal says `connectorId`", async () => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    const connectors = [{ code: 'erp', name: 'ERP', type: 'http', config: { baseUrl: url } }];
    const botRoutes = [{ code: 'b', name: 'B', connector: 'erp', events: ['instance.approved'] }];
    const { issues } = await api.request('POST', APPLY, { config: { connectors, botRoutes } });
    expect(issues).toMatchObject([{ path: 'botRoutes[0].connector' }]);
  });

  it('checks an entry against a connector that the same file creates, and changes nothing if a check refuses', async () => {
    const [api, { url }] = [await bus.tenant(), await receiver()];
    const connectors = [{ code: 'erp', name: 'ERP', type: 'http', config: { baseUrl: url } }];
    const configWith = (action) => ({ config: { connectors, automations: [ruleWith(action)] } });

    const refused = await api.request('POST', APPLY, configWith({ type: 'startWorkflow', definitionId: 2 }));
    expect(refused).toMatchObject({ error: 'host_not_offered', issues: [{ path: 'automations[0].actions[0].type' }] });
    expect(await api.total(CONNECTORS)).toBe(0);

    const { changes } = await api.post(APPLY, configWith({ type: 'webhook', connector: 'erp', url: '/pay' }));
    expect(changes).toMatchObject([{ kind: 'connectors' }, { kind: 'automations' }]);
  });
});
