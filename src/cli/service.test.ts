import { expect, it } from 'vitest';
import { knowsPublicUrl } from './service.ts';

it.each([
  ['127.0.0.1', 'all', true],
  ['127.0.0.1', 'worker', false],
  ['0.0.0.0', 'all', false],
  ['::', 'api', false],
])('listening on %s in the role %s, its address is the public URL: %s', (host, role, expected) => {
  expect(knowsPublicUrl(host, role)).toBe(expected);
});
