// Careless types from outside.
import { expect, it } from 'vitest';
import { credential, failure, setting, z } from '../../src/connector.ts';
import { ConnectorTypes } from '../../src/connectors/types.ts';
import { enqueueMessages } from '../../src/people/messages.ts';
import { useBus } from '../support/bus.js';
import { CONNECTORS, JOBS } from '../support/client.js';
import { describeStore } from '../support/needs.js';
import { until } from '../support/wait.js';

const TOKEN = 'a-secret-token';
const fail = () => {
  throw new Error(`bad token ${TOKEN}`);
};
const sending = (sendMessage) => () => ({ sendMessage, close() {} });
const PARKED = { deadReason: 'unconfirmed', attemptCount: 1 };
const CASES = {
  'returns no outcome': [sending(async () => true), PARKED],
  'misspells an outcome': [sending(async () => failure('unkown', 'x', 'x')), PARKED],
  'throws in a send': [sending(fail), PARKED],
  'never ends a send': [sending(() => new Promise(() => {})), PARKED],
  'throws on opening': [fail, { status: 'retrying', mayHaveArrived: false }],
  'cannot send': [() => ({}), { deadReason: 'permanent' }],
  'has its token in a URL': [
    sending(async () => ({ kind: 'delivered', requestUrl: `/bot${TOKEN}` })),
    { status: 'success' },
  ],
};

const careless = {
  name: 'careless',
  label: 'Careless',
  kind: 'bot',
  settings: {
    slip: setting(z.string().default(''), 'Slip'),
    count: setting(z.int().optional(), 'Count', { when: { setting: 'slip' }, isNeeded: true }),
    seconds: setting(
      z
        .int()
        .transform((seconds) => seconds * 1000)
        .optional(),
      'Seconds',
    ),
    token: credential(z.string().optional(), 'Token'),
  },
  addresses: () => [],
  open: ({ config }) => CASES[config.slip][0](),
};

it.each([
  [{ name: 'my-pager' }, 'camelCase'],
  [{ name: 'newHttp' }, 'camelCase'],
  [{ name: 'http' }, 'two connector types'],
  [{ kind: 'chatApp' }, 'kind'],
  [{ kind: 'broker' }, 'resolve'],
  [{ async check() {} }, 'must not be async'],
  [{ settings: { a: setting(z.string(), 'A', { size: 'large' }) } }, 'size'],
  [{ settings: { query: setting(z.string(), 'Query') } }, 'only a map'],
])('refuses a type with %j', (fields, cause) => {
  expect(() => new ConnectorTypes([{ ...careless, ...fields }])).toThrow(cause);
});

describeStore('an added type', () => {
  const bus = useBus({ connectorTypes: [careless], retryBaseMs: 600_000 });
  const fields = (config) => ({
    name: 'n',
    code: 'n',
    type: 'careless',
    timeoutMs: 100,
    config,
    credentials: { token: TOKEN },
  });

  it.each(Object.keys(CASES))('that %s is not sent twice, and shows no secret', async (slip) => {
    const api = await bus.tenant();
    const { id: connectorId } = await api.post(CONNECTORS, fields({ slip, count: 0 }));
    const job = { tenantId: api.tenantId, eventSeq: null, idempotencyKey: slip };
    await enqueueMessages(bus.parts.db, [{ ...job, connectorId, message: { locale: 'en', title: 't', facts: [] } }]);
    const { id } = await until(async () =>
      (await api.jobs()).find(({ status }) => status !== 'pending' && status !== 'running'),
    );
    const shown = await api.get(`${JOBS}/${id}`);
    expect(shown).toMatchObject(CASES[slip][1]);
    expect(JSON.stringify([shown, bus.logs])).not.toContain(TOKEN);
  });

  it('lets null empty a setting, and refuses a schema that would change a stored value at each edit', async () => {
    const api = await bus.tenant();
    const { id } = await api.post(CONNECTORS, fields({ count: 1 }));
    expect((await api.put(`${CONNECTORS}/${id}`, { config: { count: null } })).config).toEqual({ slip: '' });
    expect((await api.request('PUT', `${CONNECTORS}/${id}`, { config: { seconds: 5 } })).message).toContain(
      'each time',
    );
  });
});
