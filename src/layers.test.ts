import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';

const root = import.meta.dirname;
const read = (file) => readFileSync(path.join(root, file), 'utf8');
const listSources = (folder) =>
  readdirSync(path.join(root, folder), { recursive: true })
    .map((file) => path.posix.join(folder, ...file.split(path.sep)))
    .filter((file) => /(?<!\.test)\.(tsx?|sql)$/.test(file));

/** Each import, types too, as the two files or folders in which its ends part ways. */
const imports = ['.', '../console/src', '../inbox/src'].flatMap(listSources).flatMap((file) =>
  [...read(file).matchAll(/(?:from |import\()'(\.[^']+)'/g)].map(([, target]) => {
    const ends = [file, path.posix.join(path.posix.dirname(file), target)].map((end) => end.split('/'));
    const depth = ends[0].findIndex((part, index) => part !== ends[1][index]);
    return ends.map((end) => end.slice(0, depth + 1).join('/'));
  }),
);

/** What is left once every import that leads into or out of no other has been taken away. */
function findCircles(edges) {
  const [importers, imported] = [0, 1].map((end) => new Set(edges.map((edge) => edge[end])));
  const left = edges.filter(([from, to]) => imported.has(from) && importers.has(to));
  return left.length === edges.length ? left : findCircles(left);
}

it('no files or folders import each other in a circle, at any depth', () => {
  expect(findCircles(imports)).toEqual([]);
  const upward = ['people/directory', 'people/chat'];
  expect(findCircles([...imports, upward])).toContainEqual(upward);
});

it('imports point only down the tables of docs/architecture.md', () => {
  const rows = read('../docs/architecture.md').match(/(?<=^\| )`[^|]+/gm);
  const rowOf = (name) => rows.findIndex((row) => row.includes(`\`${name}\``) || row.includes(`\`${name}/\``));
  const listed = imports.filter(([from]) => /^(people\/)?[\w-]+(\.ts)?$/.test(from));
  expect(listed.flat().filter((name) => rowOf(name) < 0)).toEqual([]);
  expect(listed.filter(([from, to]) => rowOf(to) < rowOf(from))).toEqual([]);
});

it('only jobs/ writes its tables', () => {
  const write =
    /(insert into|update|delete from|truncate) (zenith_bus\.)?(job_queue|job_history|job_starts|attempts|gates|confirmations)\b/;
  const writers = listSources('.').filter((file) => write.test(read(file)));
  expect(new Set(writers.map((file) => file.split('/')[0]))).toEqual(new Set(['jobs']));
});
