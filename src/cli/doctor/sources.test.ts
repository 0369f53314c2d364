import { expect, it } from 'vitest';
import { checkSources } from './sources.ts';

const WELL = { state: 'ok', lastError: null, problems: 0, behindSec: 2 };

it.each([
  [{}, false, /^ok 1 enabled/],
  [{ state: 'disabled', lastError: 'HTTP 503' }, false, /^ok 0 enabled/],
  [{ behindSec: 300.4 }, false, /^warning Source 7, "BPM", is 300 seconds behind/],
  [{ behindSec: 300 }, true, /^ok /],
  [
    { state: 'failing', lastError: 'Instance 3: bad', problems: 2 },
    true,
    /published: 2\..*Instance 3: bad.*7\/problems/,
  ],
])('judges a source with %j, if stopped is %j', (health, isStopped, expected) => {
  const findings = checkSources([{ id: 7, name: 'BPM', tenantId: null, health: { ...WELL, ...health } }], isStopped);
  expect(findings.map((finding) => Object.values(finding).join(' '))).toEqual([expect.stringMatching(expected)]);
});
