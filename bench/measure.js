import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../test/support/wait.js';

/** Milliseconds on a clock that all processes of this machine share. */
export function now() {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export const median = (values) => percentile(values, 0.5);

/** "median (least–most)" */
export function spread(values, digits = 0) {
  const show = (value) => value.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return `${show(median(values))} (${show(Math.min(...values))}–${show(Math.max(...values))})`;
}

/**
 * Each round's value over the `best` of the baselines in the same round. A slow minute on the machine then cancels out,
 * and one baseline's bad round flatters nobody.
 */
export function ratios(values, baselines, best) {
  return values.map((value, round) => value / best(...baselines.map((baseline) => baseline[round])));
}

export function printTable(title, header, rows) {
  console.log(`\n### ${title}\n`);
  for (const row of [header, header.map(() => '---'), ...rows]) console.log(`| ${row.join(' | ')} |`);
}

/** Each of `cases` once in every round, so that a slow minute on the machine falls on all alike. Gives each one's results. */
export async function interleave(rounds, cases, run) {
  const results = Object.fromEntries(cases.map((name) => [name, []]));
  for (let round = 0; round < rounds; round += 1) {
    for (const name of [...cases.slice(round % cases.length), ...cases.slice(0, round % cases.length)])
      results[name].push(await run(name));
  }
  return results;
}

// The rest reads Linux's /proc.

function statOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ')
      .map(Number);
  } catch {
    return [];
  }
}

/** The processor time of a process and of its children, living or ended. */
export function cpuMs(pid) {
  const children = readdirSync('/proc').filter((name) => /^\d+$/.test(name) && statOf(name)[1] === pid);
  return [pid, ...children].flatMap((each) => statOf(each).slice(11, 15)).reduce((sum, ticks) => sum + 10 * ticks, 0);
}

export const totalCpuMs = (pids) => pids.reduce((sum, pid) => sum + cpuMs(pid), 0);

/** Waits until the processes, between them, use at most a fifth of a core for a quarter of a second. */
export function untilQuiet(pids) {
  return until(async () => {
    const before = totalCpuMs(pids);
    await sleep(250);
    return totalCpuMs(pids) - before <= 50;
  }, 120_000);
}

export function peakMegabytes(pid) {
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) / 1000;
}
