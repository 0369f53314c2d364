// Run with `node --test contract.test.js`. It needs nats-server.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { after, test } from 'node:test';
import { ConnectorContract } from 'zenith-bus/connector';
import nats from './index.js';
import { startNats, startRelay, TOKEN } from './nats-server.js';

const { port, streams, stop } = await startNats();
const dataDir = mkdtempSync(path.join(tmpdir(), 'contract-'));
const contract = new ConnectorContract({ database: { dataDir }, connectorTypes: [nats] });

async function startPeer() {
  const [name, relay] = [crypto.randomUUID(), await startRelay(port)];
  await streams.add({ name, subjects: [name] });
  return {
    connector: {
      type: 'nats',
      config: { host: ConnectorContract.HOST, port: relay.port },
      credentials: { token: TOKEN },
    },
    port: relay.port,
    secrets: [TOKEN],
    url: name,
    count: async () => (await streams.info(name)).state.messages,
    stop: relay.close,
    refuse: () => streams.update(name, { max_msg_size: 10 }),
    hangUp: () => Object.assign(relay, { hangsUp: true }),
    close: relay.close,
  };
}

for (const [name, run] of contract.cases(startPeer)) test(name, run);
after(async () => {
  await Promise.all([contract.stop(), stop()]);
  rmSync(dataDir, { recursive: true });
});
