import { beforeAll, describe, expect, it } from 'vitest';
import { SMALL_DISK } from '../support/disk.js';
import { describeWith } from '../support/needs.js';
import { RABBITMQ_PROGRAMS } from '../support/rabbitmq.js';
import { runCampaign } from './campaign.js';
import { check } from './check.js';

const SHORT = { seed: 1, perSecond: 200, faults: 1 };
const SLOW_MS = 480_000;
const NOTHING_WRONG = {
  lost: [],
  repeated: [],
  outOfOrder: [],
  unexpected: [],
  parkedWithoutCause: [],
  overParked: [],
};
const WEBHOOKS = ['steady 1 webhook', 'unreliable webhook', 'ordered webhook', 'confirming webhook'];
const WITHOUT_BROKER = [...WEBHOOKS, 'feed', 'automation', 'inbox', 'mail', 'decisions', 'source', 'payments'];
const IN_ORDER = ['ordered webhook', 'confirming webhook', 'broker', 'feed', 'automation'];

/** Each test spoils what one channel observed in a real campaign, and expects the check to name exactly that. */
function itFindsSpoiledObservations(names, campaign) {
  /** `spoil` gets a copy of the channel, and an item that arrived at the first try: if it can, one that follows another. */
  function checkSpoiled(name, spoil) {
    const { channels, faults } = campaign();
    const channel = structuredClone(channels.find((each) => each.name === name));
    const arrived = channel.expected.filter(
      ({ key }) =>
        channel.log.get(key)?.[0].reaction === 'accept' &&
        !channel.jobs?.some((job) => job.key === key && job.status !== 'success'),
    );
    const item = arrived.findLast(({ after }) => after) ?? arrived.at(-1);
    spoil(
      channel,
      item,
      channel.jobs?.find(({ key }) => key === item.key),
    );
    const report = check({ channels: [channel], faults, unfinished: [] });
    expect(report.passed).toBe(false);
    return { report, label: `${name}: ${item.key}` };
  }

  it.each(names)('finds what never reached the %s', (name) => {
    const { report, label } = checkSpoiled(name, ({ log }, { key }) => log.delete(key));
    expect(report.lost).toContain(label);
  });

  it.each(names)('finds what reached the %s twice', (name) => {
    const { report, label } = checkSpoiled(name, ({ log }, { key }) => log.get(key).push(log.get(key)[0]));
    expect(report.repeated).toContain(label);
  });

  it.each(names)('finds what nobody meant for the %s', (name) => {
    const { report } = checkSpoiled(name, ({ log }, { key }) => log.set('stray', log.get(key)));
    expect(report.unexpected).toEqual([`${name}: stray`]);
  });

  it.each(names.filter((name) => IN_ORDER.includes(name)))('finds what reached the %s too early', (name) => {
    const { report, label } = checkSpoiled(name, ({ log }, { key, after }) => {
      log.get(key)[0].position = log.get(after).at(-1).position - 1;
    });
    expect(report.outOfOrder).toEqual([label]);
  });

  const park = (job) =>
    Object.assign(job, { status: 'dead', deadReason: 'unconfirmed', startedAt: new Date(0), finishedAt: new Date(0) });
  const neverParking = ['confirming webhook', 'feed', 'decisions', 'payments'];

  it.each(names.filter((name) => name !== 'inbox'))('finds a job of the %s that is parked for no reason', (name) => {
    const { report, label } = checkSpoiled(name, ({ rules }, _item, job) => {
      // A press that was answered as done would be a second finding.
      rules?.answeredAsDone?.splice(0);
      park(job);
    });
    expect(report[neverParking.includes(name) ? 'lost' : 'parkedWithoutCause']).toEqual([label]);
  });

  return checkSpoiled;
}

describeWith(['initdb', ...RABBITMQ_PROGRAMS], 'a short fault campaign on PostgreSQL', () => {
  let observed: Awaited<ReturnType<typeof runCampaign>>;
  beforeAll(async () => {
    observed = await runCampaign({ ...SHORT, store: 'postgres', broker: true, deliveries: 12_000 });
  }, SLOW_MS);

  it('keeps the promise on every channel, through every kind of fault', () => {
    const report = check(observed);
    expect(report).toMatchObject({ ...NOTHING_WRONG, passed: true });
    expect(report.deliveries).toBeGreaterThanOrEqual(12_000);
    expect(Object.keys(report.channels).sort()).toEqual([...WITHOUT_BROKER, 'broker'].sort());
    expect(new Set(report.faults.map(({ name }) => name)).size).toBe(SMALL_DISK.isMet() ? 9 : 8);
  });

  itFindsSpoiledObservations(['broker'], () => observed);
});

describe('a short fault campaign on the embedded store, without a broker', () => {
  let observed: Awaited<ReturnType<typeof runCampaign>>;
  beforeAll(async () => {
    observed = await runCampaign({ ...SHORT, store: 'embedded', broker: false, deliveries: 7500, breakRule: true });
  }, SLOW_MS);

  it('finds nothing wrong but the one repeat made on purpose', () => {
    const report = check(observed);
    const repeated = [expect.stringContaining('unreliable webhook')];
    expect(report).toMatchObject({ ...NOTHING_WRONG, repeated, passed: false });
    expect(Object.keys(report.channels)).toEqual(WITHOUT_BROKER);
  });

  const checkSpoiled = itFindsSpoiledObservations(WITHOUT_BROKER, () => observed);

  it('finds a task whose presses were answered as done twice', () => {
    const { report, label } = checkSpoiled('decisions', ({ rules }, { key }) => rules.answeredAsDone.push(key, key));
    expect(report.repeated).toContain(`${label} was answered as done twice`);
  });

  it('finds each press that was answered as done, and never reached the host', () => {
    const { report, label } = checkSpoiled('decisions', ({ log, rules }, { key }) => {
      rules.answeredAsDone.push(key);
      log.delete(key);
    });
    expect(report.lost).toContain(`${label} was answered as done`);
  });

  it('finds work that was left undone inside the bus', () => {
    const unfinished = [{ key: 'subscriber:websocket of e1', status: 'dead' }];
    expect(check({ channels: [], faults: [], unfinished })).toMatchObject({
      lost: ['inside the bus: subscriber:websocket of e1 is dead'],
      passed: false,
    });
  });

  it('finds a fault that parks more than its workers can have had in flight', () => {
    const fault = observed.faults.find(({ channel }) => !channel);
    const { report } = checkSpoiled('steady 1 webhook', ({ jobs }) => {
      for (const job of jobs.slice(0, fault.mayPark.sends + 1))
        Object.assign(job, { status: 'dead', deadReason: 'unconfirmed', startedAt: fault.from, finishedAt: fault.to });
    });
    expect(report.overParked).toMatchObject([{ name: fault.name }]);
  });
});
