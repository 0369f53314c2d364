import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseExact } from '../json/parse.ts';
import { stringifyExact } from '../json/raw.ts';
import { RenderError, renderUrl, renderValue, templateProblem, urlProblem } from './template.ts';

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
    const body = stringifyExact(renderValue(template, withForm({ a, b })));
    expect(JSON.parse(body)).toEqual(JSON.parse(JSON.stringify({ whole: a, inside: [`<${b}>`], fixed: true })));
  });
  fc.assert(property, seeded);
});

it("no form value can change a URL's host, path depth or query", () => {
  const template = 'https://erp.example/orders/{{formData.a}}/{{formData.a}}{{formData.b}}?q={{formData.b}}&v=1';
  const property = fc.property(hostile, hostile, (a, b) => {
    const render = () => renderUrl(template, withForm({ a, b }));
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
  expect(stringifyExact(renderValue(template, withForm(form)))).toBe(
    '[9007199254740993,"¥10.50",null,"()","标题标题"]',
  );
});

it.each(['constructor', '__proto__', 'rows.length', 'n.text', 'absent'])(
  'finds no formData.%s, and says so by name',
  (path) => {
    const variables = withForm(parseExact('{"n": 1.0, "rows": []}'));
    expect(() => renderValue(`{{formData.${path}}}`, variables)).toThrow(`{{formData.${path}}} is missing`);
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
])('refuses %s', (template) => {
  expect(templateProblem({ nested: [template] }, [0])).toBeDefined();
});

it.each([
  'https://{{title}}/',
  'https://erp.example{{title}}',
  'https://erp.example:{{title}}/',
  'https://erp.example/?{{title}}=1',
  'https://erp.example/?a=1&{{title}}',
  '//{{title}}/',
])('refuses the URL %s', (template) => {
  expect(urlProblem(template)).toBeDefined();
});
