import { expect, it } from 'vitest';
import { masksToReferences, resolveReferences } from './references.ts';

const section = (code, credentials = { token: '****' }) => ({ connectors: [{ code, credentials }] });
const fileOf = (tenant, ...entry) => (tenant ? { tenants: { [tenant]: section(...entry) } } : section(...entry));
const namesIn = (config) => JSON.stringify(masksToReferences(config)).match(/(?<=\$\{)\w+/g);

it('gives no two entries the same variable', () => {
  const tenants = ['', 'acme', 'ACME', 'acme_cn', 'acme-cn', 'acmeCn', 'connector', 'acme_connector', '1', '_1', '甲'];
  const codes = [
    'erp',
    'ERP',
    'erp-',
    'erp-erp',
    'erp-cn',
    'erp_cn',
    'erp-client',
    'erp_client',
    'connector',
    'connector-erp',
    '财务',
    '-',
  ];
  const credentials = { secret: '****', clientSecret: '****', erpSecret: '****' };
  const names = tenants.flatMap((tenant) => codes.flatMap((code) => namesIn(fileOf(tenant, code, credentials))));
  expect(new Set(names).size).toBe(3 * tenants.length * codes.length);
  expect(names).toEqual(expect.arrayContaining(['CONNECTOR_ERP_CN_SECRET', 'ACME_CONNECTOR_ERP_CLIENT_SECRET']));
});

it("keeps an entry's variable when another entry appears", () => {
  const [before] = namesIn(fileOf('acme_cn', 'erp'));
  expect(namesIn({ tenants: { 'acme-cn': section('erp'), acme_cn: section('erp') } })[1]).toBe(before);
});

it('refuses references that only a number tells apart, and takes any others', () => {
  const faultsOf = (...names) => {
    const [first, second] = names.map((name) => section('erp', { token: `\${${name}}` }));
    return resolveReferences({ tenants: { 'acme-cn': first, acme_cn: second } }, {}).faults;
  };
  const name = 'ACME_CN_CONNECTOR_ERP_TOKEN';
  expect(faultsOf(name, `${name}_2`).map(({ message }) => message)).toEqual([
    expect.stringContaining(`{${name}}`),
    expect.stringContaining(`{${name}_2}`),
  ]);
  expect([faultsOf('NEWCOMER', name), faultsOf('SHARED', 'SHARED')]).toEqual([[], []]);
});
