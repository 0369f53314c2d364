import { expect, it } from 'vitest';
import { runCampaign } from '../chaos/campaign.js';
import { SMALL_DISK } from '../support/disk.js';
import { describeWith } from '../support/needs.js';

const SHORT = { seed: 1, perSecond: 200 };
const SLOW = { timeout: 240_000 };
const NOTHING_WRONG = { unaccountedFor: [], outOfOrder: [], parkedWithoutCause: [], overParked: [] };

describeWith(['initdb'], 'a short fault campaign on PostgreSQL', () => {
  it('keeps the promise through every kind of fault', SLOW, async () => {
    const report = await runCampaign({ ...SHORT, store: 'postgres', events: 2000 });
    expect(report).toMatchObject({ ...NOTHING_WRONG, accepted: 2000, repeated: [], passed: true });
    expect(new Set(report.faults.map(({ name }) => name)).size).toBe(SMALL_DISK.isMet() ? 6 : 5);
  });
});

it('a campaign on the embedded store finds nothing wrong but the one repeat made on purpose', SLOW, async () => {
  const report = await runCampaign({ ...SHORT, store: 'embedded', events: 1500, breakRule: true });
  expect(report).toMatchObject({ ...NOTHING_WRONG, repeated: [expect.stringContaining('unreliable')], passed: false });
});
