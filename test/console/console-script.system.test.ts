import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ROOT } from '../support/cli.js';
import { newDatabase } from '../support/databases.js';
import { ownServe } from '../support/processes.js';

it("serves the console's script whole while garbage is collected, and not again to whoever has it", async () => {
  const service = await ownServe(await newDatabase(), { NODE_OPTIONS: '--max-semi-space-size=1' });
  const get = (headers) => fetch(`${service.url}/console.js`, { headers });

  const sizes = await Promise.all(
    Array.from({ length: 30 }, async () => (await (await get()).arrayBuffer()).byteLength),
  );
  expect(new Set(sizes)).toEqual(new Set([readFileSync(`${ROOT}dist/console/console.js`).length]));
  expect((await get({ 'If-None-Match': (await get()).headers.get('ETag') })).status).toBe(304);
});
