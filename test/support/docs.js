import { readFileSync } from 'node:fs';
import { ROOT } from './cli.js';

/** The fenced code blocks of a page, in one language. */
export function snippets(page, language) {
  const blocks = readFileSync(ROOT + page, 'utf8').matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, 'gm'));
  return [...blocks].map(([, code]) => code.trim());
}

/** The bodies of the requests to the bus that a page prints. */
function requestBodies(page) {
  return snippets(page, 'http').flatMap((message) => /^\w+ \/[\s\S]*?\n\n([\s\S]*)/.exec(message)?.[1] ?? []);
}

/** The first block that contains a text. The body of a printed request counts as a JSON block. */
export function snippet(page, language, containing) {
  const blocks = [...snippets(page, language), ...(language === 'json' ? requestBodies(page) : [])];
  const found = blocks.find((code) => code.includes(containing));
  if (!found) throw new Error(`${page} has no ${language} block with "${containing}"`);
  return found;
}

const AsyncFunction = (async () => {}).constructor;

/** Runs a page's JavaScript, with `scope` in place of its imports, and gives the value of one of its variables. */
export function runSnippet(page, containing, scope, result = 'undefined') {
  const code = snippet(page, 'js', containing).replace(/^import .*/gm, '');
  return new AsyncFunction(...Object.keys(scope), `${code}\nreturn ${result};`)(...Object.values(scope));
}
