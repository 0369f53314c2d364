import { expect, it } from 'vitest';
import { approval } from '../support/approval.js';
import { useBus } from '../support/bus.js';
import { describeStore } from '../support/needs.js';

const REPORT = '/api/workflows/reports/approvals';
const at = (hour, event) => ({ ...event, occurredAt: `2026-03-09T0${hour}:00:00Z` });

describeStore('the report on approval times', () => {
  const bus = useBus();

  it('does not lengthen an approval whose result is published again', async () => {
    const [api, { created, ended }] = [await bus.tenant(), approval()];
    await api.publish([at(1, created()), ...[2, 5, 9].map((hour) => at(hour, ended('approved')))]);
    await api.untilIdle();
    expect(await api.list(REPORT)).toMatchObject([{ approved: 1, p50Sec: 3_600 }]);
  });

  it.each([
    ['from the first submission', 0, 3 * 3_600],
    ['not at all if the bus never saw the first submission', 1, null],
  ])('times an approval of two rounds %s', async (_name, missed, p50Sec) => {
    const [api, { created, ended }] = [await bus.tenant(), approval()];
    const events = [at(1, created()), at(2, ended('returned')), at(3, created()), at(4, ended('approved'))];
    await api.publish(events.slice(missed));
    await api.untilIdle();
    expect(await api.list(REPORT)).toMatchObject([{ approved: 1, p50Sec }]);
  });
});
