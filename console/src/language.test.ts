import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it, vi } from 'vitest';

const HAN = /\p{Script=Han}/u;
const STRING = /'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`(?:[^`$]|\$\{[^}]*\}|\$)*`/.source;

function readSources(folder) {
  const root = path.join(import.meta.dirname, folder);
  const files = readdirSync(root, { recursive: true }).filter((file) => /(?<!\.test)\.tsx?$/.test(file));
  return files.map((file) => readFileSync(path.join(root, file), 'utf8')).join('\n');
}

/** Finds the pairs that lack a language: Chinese in the English text, or English words without a Chinese text. */
function findUntranslated(source) {
  const pairs = [...source.matchAll(new RegExp(`\\b(?:t|text|issueMessage)\\(\\s*(${STRING}),\\s*(${STRING})`, 'g'))];
  const hasWords = (text) => /[a-z]{2}/i.test(text.replace(/\$\{[^}]*\}/g, ''));
  const wrong = pairs.filter(([, en, zh]) => HAN.test(en) || (hasWords(en) && !HAN.test(zh) && !zh.includes('zh-CN')));
  return { count: pairs.length, wrong: wrong.map(([pair]) => pair) };
}

it('finds a text that lacks a language', () => {
  expect(findUntranslated(`t('Save', 'Save'); t('Save', ''); t('保存', '保存'); t('Save', '保存')`).wrong).toHaveLength(
    3,
  );
});

it.each(['.', '../../src', '../../inbox/src'])('every text in %s has both languages', (folder) => {
  const { count, wrong } = findUntranslated(readSources(folder));
  expect(count).toBeGreaterThan(40);
  expect(wrong).toEqual([]);
});

it('no component has words of its own, outside a translation', () => {
  const source = readSources('.');
  const inMarkup = [...source.matchAll(/[^=]>\s*([\p{L}][\p{L} ,.'-]+)\s*<\//gu)].map(([, words]) => words.trim());
  const inAttributes = [
    ...source.matchAll(/\b(?:label|title|placeholder|extra|empty|about)="([^"]*\p{L}[^"]*)"/gu),
  ].map(([, words]) => words);
  expect([...new Set([...inMarkup, ...inAttributes])].sort()).toEqual([
    'URL',
    'instance.formData.amount > 10000',
    'response.body.code == 0',
    'zenith-bus',
    '{{title}}',
  ]);
});

it('every cause of failure that the server can record has words', async () => {
  vi.stubGlobal('localStorage', { getItem: () => 'en' });
  vi.stubGlobal('sessionStorage', { getItem: () => null });
  const { CAUSES } = await import('./causes.ts');
  const codes = [...readSources('../../src').matchAll(/\b(?:failure\(\s*[^,']*'[^,]+,|later\()\s*'(\w+)'/g)].map(
    ([, code]) => code,
  );
  expect(codes.length).toBeGreaterThan(20);
  expect(codes.filter((code) => !CAUSES[code])).toEqual([]);
});
