// Runs every request that the manual prints. With UPDATE_EXAMPLES=1, replies that differ are rewritten in their page.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/cli.js';
import { differences } from '../support/docs-compare.js';
import { runExamples } from '../support/docs-examples.js';

const read = (page) => readFileSync(ROOT + page, 'utf8');
const PAGES = readdirSync(`${ROOT}docs`)
  .map((name) => `docs/${name}`)
  .filter((page) => page.endsWith('.md') && read(page).includes('```http\n'));
const block = (text) => `\`\`\`http\n${text}\n\`\`\`\n`;

async function updateReplies(page) {
  let markdown = read(page);
  for (const { span, real } of (await runExamples(markdown, 0)).reverse()) {
    markdown = markdown.slice(0, span[0]) + real + markdown.slice(span[1]);
  }
  writeFileSync(ROOT + page, markdown);
}

describe('the requests of the manual', () => {
  it.each(PAGES)('get the printed replies in %s', async (page) => {
    if (process.env.UPDATE_EXAMPLES) await updateReplies(page);
    const mismatches = await runExamples(read(page));
    expect(mismatches.flatMap(({ line, differences }) => differences.map((text) => `${line}: ${text}`))).toEqual([]);
  });
});

describe('the check of those replies', () => {
  const [ONE, TWO, THREE] = ['1', '2', '3'].map((digit) => digit.repeat(64));
  const [EARLY, LATE] = ['2026-03-09T01:00:00.000Z', '2027-01-01T00:00:00.000Z'];

  it('reports a wrong reply with its line', async () => {
    const page = block('GET /api/workflows/events/none') + block('HTTP/1.1 200 OK\n\n{"code": 0}');
    const [{ line, differences }] = await runExamples(page, 0);
    expect(line).toBe(4);
    expect(differences).toContain('startLine: the page has "HTTP/1.1 200 OK", the bus "HTTP/1.1 404 Not Found"');
    expect(differences).toContain('body.code: the page has 0, the bus 404');
  });

  it('lets times, random texts and measurements differ', () => {
    expect(differences({ at: EARLY, hash: ONE, durationMs: 3 }, { at: LATE, hash: TWO, durationMs: 9 })).toEqual([]);
  });

  it.each([
    ['another value', { status: 'dead' }, { status: 'success' }],
    ['another type', { id: 1 }, { id: '1' }],
    ['a field that the page lacks', {}, { id: null }],
    ['a field that the bus lacks', { id: null }, {}],
    ['a longer list', { list: [1] }, { list: [1, 2] }],
    ['an object for a list', { list: [] }, { list: {} }],
    ['null for a time', { at: EARLY }, { at: null }],
    ['another form of random text', { hash: ONE }, { hash: 'abc' }],
    ['two values printed as one', [ONE, ONE], [TWO, THREE]],
    ['one value printed as two', [ONE, TWO], [THREE, THREE]],
  ])('finds %s', (_name, printed, real) => {
    expect(differences(printed, real)).toHaveLength(1);
  });

  it('compares a time exactly when a request supplied it', () => {
    const context = { supplied: '{"occurredAt": "2027-01-01T08:00:00+08:00"}', realValues: new Map() };
    expect(differences({ at: EARLY }, { at: LATE }, context)).toHaveLength(1);
  });
});
