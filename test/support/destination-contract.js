// Runs the package's own contract suite in these tests.
import { afterAll, beforeAll, it } from 'vitest';
import { ConnectorContract } from '../../src/connector.ts';
import { useBus } from './bus.js';
import { newDatabase } from './databases.js';

export const { MARK, HOST: PEER_HOST } = ConnectorContract;
/** A loopback address that the tests' bus may not dial. */
export const FORBIDDEN = '127.0.0.2';

/** A bus that makes one attempt of each job within a test's time, and looks `PEER_HOST` up itself. */
export function useContractBus() {
  const names = { address: '127.0.0.1' };
  const resolver = async () => [{ address: names.address, family: 4 }];
  return Object.assign(useBus({ resolver, retryBaseMs: 600_000 }), { names });
}

/** Gives the function that adds the contract's cases for one peer. All share a bus. */
export function useContract() {
  const options = {};
  const contract = new ConnectorContract(options);
  beforeAll(async () => {
    options.database = await newDatabase(process.env.TEST_STORE, 'migrated');
  });
  afterAll(() => contract.stop());
  return (startPeer) => {
    for (const [name, run] of contract.cases(startPeer)) it(name, run);
  };
}
