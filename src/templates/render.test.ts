import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { findTemplateProblem, findUrlProblem } from './check.ts';
import { JsonTemplate, renderUrl, renderValue } from './render.ts';
import { RenderError } from './rendering.ts';

const OPTIONS = { zone: 'Asia/Shanghai', quotesValues: true };
const seeded = { seed: 5, numRuns: 2000 };
const withForm = (formData) => ({ system: { title: '标题', instanceId: 1 }, formData, steps: {} });
const hostile = fc.string({
  unit: fc.oneof(
    fc.constantFrom(...'./\\?#&=@:%"{}$\t\n \ud800', '..', '%2e', '{{title}}', '$&'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  ),
  maxLength: 5,
});

it('no form value can break a JSON body', () => {
  const template = parseExact('{"whole": "{{formData.a}}", "inside": ["<{{ formData.b }}>"], "fixed": true}');
  const property = fc.property(fc.oneof(hostile, fc.jsonValue()), hostile, (a, b) => {
    const body = stringifyExact(renderValue(template, withForm({ a, b }), OPTIONS));
    expect(JSON.parse(body)).toEqual(JSON.parse(JSON.stringify({ whole: a, inside: [`<${b}>`], fixed: true })));
  });
  fc.assert(property, seeded);
});

it("no form value can change a URL's host, path depth or query", () => {
  const template = 'https://erp.example/orders/{{formData.a}}/{{formData.a}}{{formData.b}}?q={{formData.b}}&v=1';
  const property = fc.property(hostile, hostile, (a, b) => {
    const render = () => renderUrl(template, withForm({ a, b }), OPTIONS);
    if (['', '.', '..'].includes(a)) {
      expect(render).toThrow(RenderError);
      return;
    }
    const url = new URL(render());
    const [x, y] = [a.toWellFormed(), b.toWellFormed()];
    expect([url.origin, url.hash]).toEqual(['https://erp.example', '']);
    expect(url.pathname.split('/').map(decodeURIComponent)).toEqual(['', 'orders', x, x + y]);
    expect([...url.searchParams]).toEqual([
      ['q', y],
      ['v', '1'],
    ]);
  });
  fc.assert(property, seeded);
});

it('keeps the type and digits of a whole reference, and reads paths through lists', () => {
  const form = parseExact('{"n": 9007199254740993, "rows": [{"price": 10.50}], "none": null}');
  const template = [
    '{{formData.n}}',
    '¥{{formData.rows.0.price}}',
    '{{formData.none}}',
    '({{formData.none}})',
    '{{system.title}}{{title}}',
  ];
  expect(stringifyExact(renderValue(template, withForm(form), OPTIONS))).toBe(
    '[9007199254740993,"¥10.50",null,"()","标题标题"]',
  );
});

it.each(['constructor', '__proto__', 'rows.length', 'n.text', 'absent'])(
  'finds no formData.%s, and says so by name',
  (path) => {
    const variables = withForm(parseExact('{"n": 1.0, "rows": []}'));
    expect(() => renderValue(`{{formData.${path}}}`, variables, OPTIONS)).toThrow(`{{formData.${path}}} is missing`);
  },
);

it.each([
  '{{title',
  '{{}}',
  '{{titel}}',
  '{{title.x}}',
  '{{formData..a}}',
  '{{steps.1.instanceId}}',
  '{{steps.0.other}}',
  '{{item.qty}}',
  '{{formData.a | txet}}',
  '{{formData.a | txet | text}}',
  '{{formData.a|times}}',
  '{{formData.a ｜ times：100}}',
  '{{formData.a ?? none}}',
  '{{formData.a ?? ‘无’}}',
  "{{formData.a | date: 'YYYY-MM-DD'}}",
  "{{formData.a | map: 'a' = 1, 'a' = 2}}",
  { $each: 'rows', $as: 1 },
  { $each: '{{formData.rows}}', $as: 1, other: 2 },
])('refuses %s', (template) => {
  expect(findTemplateProblem({ nested: [template] }, { startedBy: [0] })).toBeDefined();
});

it.each([
  'https://{{title}}/',
  'https://erp.example{{title}}',
  'https://erp.example:{{title}}/',
  'https://erp.example/?{{title}}=1',
  'https://erp.example/?a=1&{{title}}',
  '//{{title}}/',
])('refuses the URL %s', (template) => {
  expect(findUrlProblem(template)).toBeDefined();
});

const render = (template, form) => new JsonTemplate(template).render(withForm(parseExact(form)), OPTIONS);
const decimal = fc
  .tuple(fc.bigInt({ min: -(10n ** 30n), max: 10n ** 30n }), fc.stringMatching(/^\d{1,12}$/))
  .filter(([whole]) => whole !== 0n);

it('no value can break rows, filters or fallbacks', () => {
  const row = { raw: '{{item}}', text: '{{item | text}}', json: '{{item | json}}', or: '<{{item.absent ?? "-"}}>' };
  const property = fc.property(fc.array(fc.oneof(hostile, fc.jsonValue())), (given) => {
    const form = JSON.stringify({ rows: given });
    const rows = JSON.parse(render({ $each: '{{formData.rows}}', $as: row }, form));
    const textOf = (item) => (typeof item === 'string' ? item : item === null ? '' : JSON.stringify(item));
    expect(rows).toEqual(
      JSON.parse(form).rows.map((raw) => ({ raw, text: textOf(raw), json: JSON.stringify(raw), or: '<->' })),
    );
  });
  fc.assert(property, { ...seeded, numRuns: 500 });
});

it('no number loses a digit, through any filter', () => {
  const template = [
    '{{formData.n}}',
    '{{formData.n | text}}',
    '{{formData.s | number}}',
    '{{formData.n | times: 1000000000000}}',
    '{{formData.s | times: 0.01 | times: 100 | times: 1000000000000}}',
  ];
  const property = fc.property(decimal, ([whole, fraction]) => {
    const [n, scaled] = [`${whole}.${fraction}`, `${whole}${fraction.padEnd(12, '0')}`];
    expect(render(template, `{"n": ${n}, "s": "${n}"}`)).toBe(`[${n},"${n}",${n},${scaled},${scaled}]`);
  });
  fc.assert(property, seeded);
});

it.each([
  ['{{formData.a | times: 100}}', '19.99', '1999'],
  ['{{formData.a | times: 100}}', '-0.005', '-0.5'],
  ['{{formData.a | times: 100}}', '1.5e21', '150000000000000000000000'],
  ['{{formData.a | times: 100}}', 'null', 'null'],
  ['{{formData.a | number}}', '" ＋００７.５０"', '7.50'],
  ['{{formData.a | number}}', '"25,800.00"', '25800.00'],
  ['{{formData.b ?? 0.10 | text}}', '1', '"0.10"'],
  ['{{formData.b | times: 2 ?? null}}', '1', 'null'],
  ["{{formData.a ?? 'a | b'}}", 'null', '"a | b"'],
  ['{{formData.a ?? 5}}', '0', '0'],
  ["{{formData.a | date: 'yyyy-MM-dd HH:mm:ss'}}", '"2026-03-08T16:05:09Z"', '"2026-03-09 00:05:09"'],
  ["{{formData.a | date: 'yyyy-MM-ddTHH:mm:ss.SSSXXX'}}", '1773018930123', '"2026-03-09T09:15:30.123+08:00"'],
  ["{{formData.a | date: 'yyyy年M月d日'}}", '"2026/03/09"', '"2026年3月9日"'],
  ["{{formData.a | map: 'approved' = 'A', 1 = true}}", '1', 'true'],
  ["{{formData.a | map: 'approved' = 'A' ?? 'X'}}", '"other"', '"X"'],
  ['{{formData.a.Invoice No.}}', '{"Invoice No": 1, "Invoice No.": 2}', '2'],
  ['{{formData.a.v1.0.x | text}}', '{"v1.0": {"x": 3}}', '"3"'],
  // What resolves as a plain path wins.
  ['{{formData.a.b.c}}', '{"b.c": 1, "b": {"c": 2}}', '2'],
  ['{{formData.a.b | text}}', '{"b | text": 1, "b": 2}', '1'],
  ['{{formData.a.Debit | Credit}}', '{"Debit | Credit": 1}', '1'],
  [{ $each: '{{formData.a}}' }, '[1]', '{"$each":[1]}'],
  [{ $each: '{{formData.b ?? []}}', $as: 1 }, '1', '[]'],
  [
    { $each: '{{formData.a}}', $as: [{ $each: '{{item}}', $as: '{{item}}@{{index}}' }, '{{position}}'] },
    '[[7, 8], []]',
    '[[["7@0","8@1"],1],[[],2]]',
  ],
])('renders %j of %s as %s', (template, a, expected) => {
  expect(findTemplateProblem(template, {})).toBeUndefined();
  expect(render(template, `{"a": ${a}}`)).toBe(expected);
});

it.each([
  ['{{formData.a | number}}', '"1,234"', '{{formData.a}} is "1,234", which is not a number'],
  ['{{formData.a | times: 100 ?? 0}}', '"许多"', 'which is not a number'],
  ["{{formData.a | date: 'yyyy'}}", '"03/09/2026"', 'which is not a time'],
  ["{{formData.a | map: 'a' = 1}}", '"b"', 'which is not in the map'],
  [{ $each: '{{formData.a}}', $as: 1 }, '{}', 'is an object, which is not a list'],
])('does not guess at %j of %s', (template, a, message) => {
  expect(() => render(template, `{"a": ${a}}`)).toThrow(message);
});

it('stops at its limits, however the input would multiply', () => {
  const rows = (row) => ({ $each: '{{formData.rows}}', $as: row });
  const form = JSON.stringify({ rows: Array(3000).fill(1773018930123), long: '"'.repeat(100_000), empty: '' });
  expect(() => render(rows('{{formData.long}}'), form)).toThrow('4 MiB');
  expect(() => render('{{formData.long}}'.repeat(5000), form)).toThrow('4 MiB');
  for (const template of [
    rows(rows(rows(0))),
    rows('{{formData.empty}}'.repeat(1000)),
    `{{formData.long${'|json'.repeat(40)}}}`,
  ]) {
    expect(() => render(template, form)).toThrow(/steps|4 MiB/);
  }
  const wide = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`field${at}`, '{{item}}']));
  expect(JSON.parse(render(rows({ ...wide, day: "{{item | date: 'yyyy-MM-dd'}}" }), form))).toHaveLength(3000);
});

it.each([
  ['times: 100 | round', '151.20000000000002', '15120'],
  ['round', '2.5', '3'],
  ['round', '-2.5', '-3'],
  ['round', '-0.4', '0'],
  ['round: 2', '1.005', '1.01'],
  ['round: 2', '"7"', '7.00'],
  ['round: 2', '1e3', '1000.00'],
  ['round: 1', '12345678901234567890.25', '12345678901234567890.3'],
  ['round', 'null', 'null'],
])('%s makes %s into %s', (filters, given, expected) => {
  const template = new JsonTemplate(`{{formData.a | ${filters}}}`);
  expect(template.render(withForm({ a: parseExact(given) }), OPTIONS)).toBe(expected);
});
