// The template of a request's body, in each format.
import { BusError } from '../base/errors.ts';
import { type Text, text } from '../base/text.ts';
import { parseExact } from '../json/parse.ts';
import { isRecord, toText } from '../json/raw.ts';
import { findTemplateProblem, type Scope } from './check.ts';
import { parseReference, type Reference } from './reference.ts';
import { compileText, JsonTemplate, type Render } from './render.ts';
import { Rendering, type RenderOptions } from './rendering.ts';
import { partsOfVariable, type Variables } from './variables.ts';
import { findXmlEscapes } from './xml.ts';

export const BODY_FORMATS = ['json', 'xml', 'form'] as const;
export type BodyFormat = (typeof BODY_FORMATS)[number];

export interface BodyOptions {
  bodyFormat?: BodyFormat | null;
  bodyTemplate?: string | null;
}

export interface BodyTemplate {
  /** The parts of the instance that it reads, as bits. */
  parts: number;
  render(variables: Variables, options: RenderOptions): string;
}

type Parse = (source: string) => Reference;

/** For options that `findBodyProblem` has passed. Undefined without a template, or for a format of a newer release. */
export function compileBody({ bodyFormat, bodyTemplate }: BodyOptions): BodyTemplate | undefined {
  if (!bodyTemplate || !BODY_FORMATS.includes(bodyFormat ?? 'json')) return undefined;
  if (!bodyFormat || bodyFormat === 'json') return new JsonTemplate(parseExact(bodyTemplate));
  let parts = 0;
  const render = (bodyFormat === 'xml' ? compileXml : compileForm)(bodyTemplate, (source) => {
    const reference = parseReference(source);
    parts |= partsOfVariable(reference.path);
    return reference;
  });
  return {
    parts,
    render(variables, options) {
      const rendering = new Rendering(variables, options);
      return rendering.count(render(rendering));
    },
  };
}

function compileXml(template: string, parse: Parse): Render {
  const escapes = findXmlEscapes(template) as ((value: string) => string)[];
  return compileText(template, parse, (value, position) => escapes[position]?.(value) ?? '');
}

function compileForm(template: string, parse: Parse): Render {
  const fields = Object.entries(parseExact(template) as object).map(
    ([name, value]) => [name, compileText(toText(value), parse)] as const,
  );
  return (rendering) => {
    let length = 0;
    const pairs = fields.map(([name, render]) => {
      const pair = new URLSearchParams([[name, render(rendering)]]).toString();
      length += pair.length;
      rendering.checkLength(length);
      return pair;
    });
    return pairs.join('&');
  };
}

export function findBodyProblem({ bodyFormat, bodyTemplate }: BodyOptions, scope: Scope = {}): Text | undefined {
  if (!bodyTemplate) {
    if (!bodyFormat || bodyFormat === 'json') return undefined;
    return text(`is required for bodyFormat ${bodyFormat}`, `请求体格式为 ${bodyFormat} 时必填`);
  }
  if (bodyFormat === 'xml') {
    const escapes = findXmlEscapes(bodyTemplate);
    return findTemplateProblem(bodyTemplate, scope) ?? (Array.isArray(escapes) ? undefined : escapes);
  }
  let template: unknown;
  try {
    template = parseExact(bodyTemplate);
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    if (bodyTemplate.startsWith('<'))
      return text('is XML, so set bodyFormat to xml', '这是 XML，请将请求体格式设为 xml');
    const { en, 'zh-CN': zh } = error.text;
    return text(
      `${en}. Put variables inside quotes, as in {"a": "{{title}}"}`,
      `${zh}。变量须写在引号内，如 {"a": "{{title}}"}`,
    );
  }
  if (bodyFormat !== 'form' || isFlatObject(template)) return findTemplateProblem(template, scope);
  return text(
    'must be a flat object for a form, as in {"a": "{{title}}"}',
    '表单须为一层的对象，如 {"a": "{{title}}"}',
  );
}

function isFlatObject(template: unknown): boolean {
  const values = isRecord(template) ? Object.values(template) : [];
  return values.length > 0 && !values.some((value) => isRecord(value) || Array.isArray(value));
}

/** A body that is repeated keeps its format, although its template's may have changed. So its first character says it. */
export function formatOfBody(body: string): BodyFormat {
  return body.startsWith('<') ? 'xml' : /^[\w*.%+-]*=/.test(body) ? 'form' : 'json';
}

const SOAP_ROOT = /^(?:<[?!][^>]*>\s*)*<(?:[\w.-]+:)?Envelope\s[^>]*/;

export function contentTypeOf(body: string): string {
  const format = formatOfBody(body);
  if (format !== 'xml')
    return format === 'json' ? 'application/json' : 'application/x-www-form-urlencoded; charset=utf-8';
  // Each version of SOAP takes only its own type.
  const root = SOAP_ROOT.exec(body)?.[0];
  const type = !root
    ? 'application/xml'
    : root.includes('/2003/05/soap-envelope')
      ? 'application/soap+xml'
      : 'text/xml';
  return `${type}; charset=utf-8`;
}
