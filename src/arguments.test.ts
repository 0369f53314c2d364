import pg from 'pg';
import { expect, it } from 'vitest';
import { transactionOf } from './arguments.ts';
import { createBus } from './bus.ts';

it.each([
  ['a pg Pool, or { dataDir }', { database: new pg.Client() }],
  ['logger must have', { logger: false }],
  ['There is no host operation onWorkflowResult', { host: { onWorkflowResult() {} } }],
])('createBus says "%s"', async (message, options) => {
  await expect(createBus({ database: new pg.Pool(), ...options })).rejects.toThrow(message);
});

it.each([
  ['a client', new pg.Client(), '{ tx: client }'],
  ['an adapter without fields', Object.create({ query() {} }), '{ tx: client }'],
  ['a misspelt option', { trx: new pg.Client() }, '{ tx: client }'],
  ['a pool', { tx: new pg.Pool() }, 'not its pool'],
])('%s is not taken for a transaction', (_what, options, message) => {
  expect(() => transactionOf(options)).toThrow(message);
});
