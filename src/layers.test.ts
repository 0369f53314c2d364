import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';

/** From the top down, as docs/architecture.md lists them. */
const LAYERS = [
  'cli',
  'index.ts',
  'verify.ts',
  'bus.ts',
  'assemble.ts',
  'settings.ts',
  'arguments.ts',
  'http',
  'maintenance',
  'config',
  'upgrade',
  'reports',
  'dispatch',
  'alerts',
  'automations',
  'listeners',
  'bridge',
  'sheets',
  'people',
  'subscriptions',
  'requests',
  'templates',
  'connectors',
  'approvals',
  'host',
  'events',
  'jobs',
  'outbound',
  'access',
  'api',
  'secrets',
  'json',
  'db',
  'base',
];

const root = import.meta.dirname;

it('only jobs/ writes its tables', () => {
  const write =
    /(insert into|update|delete from|truncate) (zenith_bus\.)?(job_queue|job_history|job_starts|attempts|gates|confirmations)\b/;
  const writers = readdirSync(root, { recursive: true })
    .filter((file) => /(?<!\.test)\.(ts|sql)$/.test(file) && write.test(readFileSync(path.join(root, file), 'utf8')))
    .map((file) => file.split(path.sep)[0]);
  expect(new Set(writers)).toEqual(new Set(['jobs']));
});

it('imports point only down the layers', () => {
  const layerOf = (file) => LAYERS.indexOf(file.split(path.sep)[0]);
  const sources = readdirSync(root, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
  expect(sources.filter((file) => layerOf(file) < 0)).toEqual([]);

  const upward = sources.flatMap((file) =>
    [...readFileSync(path.join(root, file), 'utf8').matchAll(/(?:from |import\()'(\.[^']+)'/g)]
      .map(([, target]) => path.join(path.dirname(file), target))
      .filter((target) => layerOf(target) < layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});
