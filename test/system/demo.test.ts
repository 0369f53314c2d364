import { expect, it } from 'vitest';
import { cli } from '../support/cli.js';
import { apiClient } from '../support/client.js';
import { owned } from '../support/processes.js';

it('the demo prints verified deliveries, leaves a refused and an unconfirmed one, and stops cleanly', async () => {
  const demo = owned(cli(['demo']));
  const [, url, key] = await demo.untilPrinted(/ZENITH_URL=(\S+) ZENITH_API_KEY=(\S+)/, 60_000);
  await demo.untilPrinted(/signature verified {2}instance\.approved/);

  const api = apiClient(url, key);
  await expect.poll(() => api.records({ deadReason: 'unconfirmed' })).not.toEqual([]);
  await expect.poll(() => api.records({ jobStatus: 'retrying' })).not.toEqual([]);
  expect(await demo.kill('SIGINT')).toMatchObject({ code: 0, stderr: '' });
});
