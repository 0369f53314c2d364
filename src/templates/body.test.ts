import { parseXml } from '@rgrove/parse-xml';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compileBody, contentTypeOf, findBodyProblem, formatOfBody } from './body.ts';

const seeded = { seed: 5, numRuns: 2000 };
const hostile = fc.string({
  unit: fc.oneof(
    fc.constantFrom(...`<>&"'=+%; ]\t\n\r\0\u001e\ud800\uffff`, ']]>', '<![CDATA[', '-->', '&amp;', '{{title}}', '$&'),
    fc.string({ unit: 'binary', maxLength: 1 }),
  ),
  maxLength: 6,
});
function renderer(bodyFormat, bodyTemplate) {
  expect(findBodyProblem({ bodyFormat, bodyTemplate })).toBeUndefined();
  const template = compileBody({ bodyFormat, bodyTemplate });
  // Through bytes, as it is sent.
  return (formData) => Buffer.from(template.render({ system: {}, formData }, { zone: 'UTC' })).toString();
}

it('no form value can break an XML body', () => {
  const [a, b] = ['{{formData.a}}', '{{formData.b}}'];
  const render = renderer('xml', `<r x="${a}" y='${b}'><t>${a}${b}></t><c><![CDATA[<${a}${b}]]></c></r>`);
  const held = (text) => text.toWellFormed().replace(/[^\t\n\r -\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd');
  const property = fc.property(hostile, hostile, (a, b) => {
    const body = render({ a, b });
    const { attributes, children } = parseXml(body).root;
    expect([{ ...attributes }, children.map(({ name, text }) => [name, text]), formatOfBody(body)]).toEqual([
      { x: held(a), y: held(b) },
      [
        ['t', `${held(a)}${held(b)}>`],
        ['c', `<${held(a)}${held(b)}`],
      ],
      'xml',
    ]);
  });
  fc.assert(property, seeded);
});

it('no form value can break a form body', () => {
  const render = renderer('form', '{"金额 a": "{{formData.a}}", "b": "[{{formData.b}}]", "n": 10.50}');
  const property = fc.property(hostile, hostile, (a, b) => {
    const body = render({ a, b });
    const pairs = body.split('&').map((pair) => pair.replaceAll('+', ' ').split('=').map(decodeURIComponent));
    expect([pairs, formatOfBody(body)]).toEqual([
      [
        ['金额 a', a.toWellFormed()],
        ['b', `[${b.toWellFormed()}]`],
        ['n', '10.50'],
      ],
      'form',
    ]);
  });
  fc.assert(property, seeded);
});

it.each([
  ['xml', '<a><b></a>', 'not well-formed'],
  ['xml', '<a><{{title}}/></a>', 'not well-formed'],
  ['xml', '<a><!-- {{title}} --></a>', 'only in text'],
  ['xml', '<?xml version="1.0" encoding="GBK"?><a/>', 'UTF-8'],
  ['xml', '<a>{{nothing}}</a>', 'not a variable'],
  ['xml', null, 'is required'],
  ['json', '<a/>', 'set bodyFormat'],
  ['form', '{"a": {"b": 1}}', 'flat object'],
  ['form', '["a"]', 'flat object'],
])('refuses the %s template %s', (bodyFormat, bodyTemplate, reason) => {
  expect(findBodyProblem({ bodyFormat, bodyTemplate })?.en).toContain(reason);
});

it.each([
  ['"a=b"', 'application/json'],
  ['<order/>', 'application/xml'],
  ['<?xml version="1.0"?>\n<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"/>', 'text/xml'],
  ['<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"/>', 'application/soap+xml'],
])('sends %s as %s', (body, type) => {
  expect(contentTypeOf(body).split(';')[0]).toBe(type);
});
