// The requests that the manual of 0.2.0 prints, taken from the repository's history and sent to this bus.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ROOT } from '../support/cli.js';
import { runExamples } from '../support/docs-examples.js';
import { describeWith } from '../support/needs.js';
import { RELEASED, RELEASES } from '../support/released.js';

const { commit } = RELEASES['0.2.0'];
const git = (...args) => spawnSync('git', args, { cwd: ROOT, encoding: 'utf8' }).stdout;

/** A program that was written for the page does not notice an added field. It does notice a longer list. */
const ADDED_FIELD = /^body(\.\w+)*\.[a-z]\w*: the page has undefined,/;

/** The replies that may differ, each under the words of its upgrade step in the changelog. */
const UPGRADE_STEPS = [
  {
    step: "List an automation's jobs at `/automations/runs`, and not by `target`.",
    page: 'docs/automations.md',
    difference: /^body\.data\.list\.\d\.(target: .* the bus "automation:|targetName: the page has null,)/,
  },
];

describeWith(['git', RELEASED], 'the requests in the manual of 0.2.0', () => {
  const pages = git('grep', '-l', '^```http$', commit, '--', 'docs').match(/docs\/.*/g);

  it.each(pages)('get the printed replies of %s, but for added fields and upgrade steps', async (page) => {
    const known = UPGRADE_STEPS.filter((step) => step.page === page).map(({ difference }) => difference);
    const isExpected = (text) => [ADDED_FIELD, ...known].some((pattern) => pattern.test(text));
    const mismatches = await runExamples(git('show', `${commit}:${page}`), 20_000, isExpected);
    expect(mismatches.flatMap(({ line, differences }) => differences.map((text) => `${line}: ${text}`))).toEqual([]);
  });

  it.each(UPGRADE_STEPS)('differ only as the changelog says: $step', ({ step }) => {
    expect(readFileSync(`${ROOT}CHANGELOG.md`, 'utf8').replace(/\s+/g, ' ')).toContain(`**${step}**`);
  });
});
