import fc from 'fast-check';
import { expect, it } from 'vitest';
import { removeMembers } from './edit.ts';
import { splitJsonItems } from './items.ts';
import { parseExact } from './parse.ts';
import { stringifyExact, toPlain } from './raw.ts';
import { ObjectSplitter } from './split.ts';

const seeded = { seed: 1, numRuns: 300 };
const parseEach = (text) => [...splitJsonItems(text)].map((item) => item.parse());
const keys = fc.constantFrom('a', 'b', 'drop', '__proto__');
const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 4 },
    fc.jsonValue({ maxDepth: 0 }),
    fc.array(tie('tree')),
    fc.dictionary(keys, tie('tree')),
  ),
}));

it('reads what JSON.parse reads', () => {
  const property = fc.property(fc.json({ stringUnit: 'binary' }), (json) => {
    expect(JSON.parse(stringifyExact(parseExact(json)))).toEqual(JSON.parse(json));
  });
  fc.assert(property, seeded);
});

it('refuses what JSON.parse refuses', () => {
  const tokens = fc.constantFrom(...'{}[]:,"\\ \t\n\u00a0\u000b\u2028/*01-+.eu', 'true', 'null', '"a"', '\0');
  const parses = (parse, text) => {
    try {
      parse(text);
      return true;
    } catch (error) {
      return error.code === 'duplicate_key';
    }
  };
  const property = fc.property(fc.string({ unit: tokens, maxLength: 6 }), (text) =>
    [parseExact, parseEach].every((parse) => parses(parse, text) === parses(JSON.parse, text)),
  );
  fc.assert(property, { seed: 1, numRuns: 20_000 });
});

it('keeps the digits of every number', () => {
  const json = '[9007199254740993,10.50,1e3,-0,0.1,1E400]';
  expect(stringifyExact(parseExact(json))).toBe(json);
});

it.each([
  '{"a":1,"a":1}',
  '{"a":1,"\\u0061":2}',
  '[{"x":"a:b\\\\","y":{"a":[],"a":{}}}]',
  '{"__proto__":1,"__proto__":2}',
])('refuses the duplicate key in %s', (json) => {
  expect(() => parseExact(json)).toThrow(expect.objectContaining({ code: 'duplicate_key' }));
});

it('gives the items of an array as they were written, whether or not a number needs its digits kept', () => {
  const written = fc.oneof(fc.json({ stringUnit: fc.constantFrom(...'"\\,:[]{}1 审') }), fc.constant('{ "n": 10.50 }'));
  const property = fc.property(fc.array(written), fc.constantFrom(',', ' ,\n'), (sources, comma) => {
    const items = [...splitJsonItems(` [ ${sources.join(comma)}\n] `)].map(({ source, parse }) => ({
      source,
      value: parse(),
    }));
    expect(items).toEqual(sources.map((source) => ({ source, value: parseExact(source) })));
  });
  fc.assert(property, seeded);
});

it.each(['[1,\n 2, {"a":}]', '[1, {"a":\n\n tru}]', '[1,\n]', '[1]\n x', '[{"a":1}'])(
  'says where %j is wrong, as for the whole text',
  (text) => {
    const place = (parse) => {
      try {
        parse(text);
      } catch ({ line, column }) {
        return [line, column];
      }
    };
    expect(place(parseEach)).toEqual([expect.any(Number), expect.any(Number)]);
    expect(place(parseEach)).toEqual(place(parseExact));
  },
);

it('removes members at any depth', () => {
  const nested = (inner) => `${'[{"a":'.repeat(50_000)}${inner}${'}]'.repeat(50_000)}`;
  expect(removeMembers(nested('{"drop":[1]}'), (path) => path.at(-1) === 'drop')).toBe(nested('{}'));
});

it('removes members wherever they stand, and nothing else', () => {
  const property = fc.property(tree, fc.constantFrom(0, 2), (value, indent) => {
    const edited = removeMembers(JSON.stringify(value, null, indent), (path) => path.at(-1) === 'drop');
    expect(JSON.stringify(JSON.parse(edited))).toBe(
      JSON.stringify(value, (key, item) => (key === 'drop' ? undefined : item)),
    );
  });
  fc.assert(property, seeded);
});

it('splits a stream into its objects however the chunks fall', () => {
  const objects = fc.array(fc.dictionary(fc.string(), fc.jsonValue()).map((object) => JSON.stringify(object)));
  const property = fc.property(objects, fc.integer({ min: 1, max: 9 }), (sources, size) => {
    const splitter = new ObjectSplitter(1e6);
    const chunks = sources.join('\n').match(new RegExp(`[^]{1,${size}}`, 'g')) ?? [];
    expect(chunks.flatMap((chunk) => splitter.push(chunk))).toEqual(
      sources.map((source, index) => ({ source, line: index + 1 })),
    );
    splitter.end();
  });
  fc.assert(property, seeded);
});

it("gives the host's code a bigint for every integer beyond 2^53, even one that a double can print", () => {
  const plain = toPlain(parseExact('[9007199254740993, 1234567890123456800, 9007199254740991, 10.50]'));
  expect(plain).toEqual([9007199254740993n, 1234567890123456800n, 9007199254740991, 10.5]);
});
