// Holds the observers' own logs against what was accepted, and against the ledger.

/** Each is a list of what went wrong, and so should be empty. */
export const FINDINGS = ['lost', 'repeated', 'outOfOrder', 'unexpected', 'parkedWithoutCause', 'overParked'];

/** The reactions after which the bus cannot know whether the observer acted. */
const UNCLEAR = ['hang', 'reset', 'crash'];

/**
 * A channel is `{name, expected, log, jobs, rules}`, without `jobs` if it takes none. Its rules may be:
 *
 *   confirms        the bus can ask whether a request was acted on, and may repeat one that was not
 *   neverParks      everything must arrive
 *   isChain         a job is made only when the one before it has succeeded
 *   answeredAsDone  a key for each time that a person was told that it had taken effect
 *   pool            whose slots its jobs take, if not those of `sends`
 */
export function check({ channels, faults, unfinished }) {
  const report = Object.fromEntries(FINDINGS.map((finding) => [finding, []]));
  report.lost = unfinished.map(({ key, status }) => `inside the bus: ${key} is ${status}`);
  report.faults = faults.map((fault) => ({ ...fault, parked: { sends: 0, decisions: 0 } }));
  report.channels = Object.fromEntries(channels.map((channel) => [channel.name, checkChannel(channel, report)]));
  report.overParked = report.faults.filter(({ parked, mayPark }) =>
    Object.keys(mayPark).some((pool) => parked[pool] > mayPark[pool]),
  );
  report.deliveries = Object.values(report.channels).reduce((sum, { deliveries }) => sum + deliveries, 0);
  report.passed = FINDINGS.every((finding) => report[finding].length === 0);
  return report;
}

/** Adds its findings to the report, and gives its counts. */
function checkChannel({ name, expected, log, jobs, rules = {} }, report) {
  const counts = { expected: expected.length, deliveries: 0, parkedByReceiver: 0, parkedByFault: 0, heldInOrder: 0 };
  const find = (finding, key) => report[finding].push(`${name}: ${key}`);
  const jobsByKey = jobs && groupByKey(jobs);
  const fates = new Map();

  for (const { key, after } of expected) {
    const requests = log.get(key) ?? [];
    if (requests.some(({ acted }) => acted)) counts.deliveries += 1;
    if (isRepeated(requests, rules)) find('repeated', key);
    if (after && !isInOrder(log.get(after), requests)) find('outOfOrder', key);

    const [job, another] = jobsByKey ? (jobsByKey.get(key) ?? []) : [{ status: 'success' }];
    if (another) find('unexpected', `${key} has two jobs`);
    const fate = fateOf(job, requests, fates.get(after), rules);
    fates.set(key, fate);
    if (fate === 'lost') find('lost', key);
    else if (fate !== 'arrived') counts[fate] += 1;
    if (fate === 'parkedByFault' && !blameFault(report.faults, job, name, rules)) find('parkedWithoutCause', key);
  }

  for (const key of log.keys()) if (!fates.has(key)) find('unexpected', key);
  const answered = new Set();
  for (const key of rules.answeredAsDone ?? []) {
    if (answered.has(key)) find('repeated', `${key} was answered as done twice`);
    if (fates.get(key) !== 'arrived') find('lost', `${key} was answered as done`);
    answered.add(key);
  }
  return counts;
}

function groupByKey(jobs) {
  const groups = new Map();
  for (const job of jobs) groups.set(job.key, (groups.get(job.key) ?? []).concat(job));
  return groups;
}

/** Only a refusal tells the bus that nothing happened, unless it can ask. */
function isRepeated(requests, { confirms }) {
  return requests.slice(0, -1).some(({ reaction, acted }) => (confirms ? acted : reaction !== 'refuse'));
}

function isInOrder(earlierRequests, requests) {
  const earlier = earlierRequests?.at(-1);
  return requests.length === 0 || (earlier?.acted && earlier.position < requests[0].position);
}

/** Whatever has not arrived, is not parked and does not wait behind something parked, is lost. */
function fateOf(job, requests, earlierFate, { confirms, neverParks, isChain }) {
  const last = requests.at(-1);
  if (job?.status === 'success' && (confirms ? last?.acted : last?.reaction === 'accept')) return 'arrived';
  if (neverParks) return 'lost';
  if (job?.deadReason === 'unconfirmed') return UNCLEAR.includes(last?.reaction) ? 'parkedByReceiver' : 'parkedByFault';
  const waits = !last && (isChain ? !job : job?.status === 'pending');
  return waits && earlierFate && earlierFate !== 'arrived' ? 'heldInOrder' : 'lost';
}

/** Counts a parked job against a fault that it was in flight during, and gives that fault. Two may have overlapped. */
function blameFault(faults, job, channelName, { pool = 'sends' }) {
  const suspects = faults.filter(
    ({ from, to, channel = channelName }) => channel === channelName && job.startedAt <= to && job.finishedAt >= from,
  );
  const fault = suspects.find(({ parked, mayPark }) => parked[pool] < mayPark[pool]) ?? suspects[0];
  if (fault) fault.parked[pool] += 1;
  return fault;
}
