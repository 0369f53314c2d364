// {{references}} in text, JSON and URLs. A value is only ever data: it is never expanded or parsed again.
import { MAX_DEPTH, parseExact } from '../json/parse.ts';
import { isRecord, stringifyExact, toText } from '../json/raw.ts';
import { parseReference, REFERENCE, type Reference, WHOLE_REFERENCE } from './reference.ts';
import { RenderError, Rendering, type RenderOptions } from './rendering.ts';
import { partsOfVariable, type Variables } from './variables.ts';

export type Render = (rendering: Rendering) => string;

export function isEach(template: unknown): template is { $each: unknown; $as: unknown } {
  return isRecord(template) && Object.hasOwn(template, '$each') && Object.hasOwn(template, '$as');
}

/**
 * Every string in the JSON is a template. A string that is a single reference becomes that value, with its type and
 * digits kept.
 */
export class JsonTemplate {
  /** The parts of the instance that it reads, as bits. */
  parts = 0;
  readonly #render: Render;

  constructor(template: unknown) {
    this.#render = this.#compile(template);
  }

  /** Returns JSON text. */
  render(variables: Variables, options: RenderOptions): string {
    return this.#render(new Rendering(variables, options));
  }

  #parse(source: string): Reference {
    const reference = parseReference(source);
    this.parts |= partsOfVariable(reference.path);
    return reference;
  }

  #compile(template: unknown): Render {
    if (isEach(template)) {
      const list = this.#parse(WHOLE_REFERENCE.exec(toText(template.$each))?.[1] ?? '');
      const row = this.#compile(template.$as);
      return enclose('[]', (rendering) => rendering.mapRows(list, () => row(rendering)));
    }
    if (Array.isArray(template)) {
      const items = template.map((item) => this.#compile(item));
      return enclose('[]', (rendering) => items.map((item) => item(rendering)));
    }
    if (isRecord(template)) {
      const members = Object.entries(template).map(([key, member]): Render => {
        const [name, value] = [`${JSON.stringify(key)}:`, this.#compile(member)];
        return (rendering) => rendering.count(name) + value(rendering);
      });
      return enclose('{}', (rendering) => members.map((member) => member(rendering)));
    }
    if (typeof template !== 'string' || !template.includes('{{')) {
      const json = stringifyExact(template);
      return (rendering) => rendering.count(json);
    }
    const whole = WHOLE_REFERENCE.exec(template)?.[1];
    if (whole !== undefined) {
      const reference = this.#parse(whole);
      return (rendering) => rendering.count(stringifyExact(rendering.resolve(reference)));
    }
    const content = compileText(template, (source) => this.#parse(source));
    return (rendering) => rendering.count(JSON.stringify(content(rendering)));
  }
}

/** Counts only the brackets and commas, because the parts have been counted already. */
function enclose(brackets: '[]' | '{}', renderParts: (rendering: Rendering) => string[]): Render {
  return (rendering) => {
    const parts = renderParts(rendering);
    rendering.count(brackets.padEnd(parts.length + 1));
    return `${brackets[0]}${parts.join()}${brackets[1]}`;
  };
}

/** `encode` turns a value into the text that replaces its reference. `position` counts the references from 0. */
export function compileText(
  template: string,
  parse = parseReference,
  encode = (value: string, _position: number): string => value,
): Render {
  const parts = template.split(REFERENCE).map((part, index) => (index % 2 === 1 ? parse(part) : part));
  return (rendering) => {
    let content = '';
    for (const [index, part] of parts.entries()) {
      content += typeof part === 'string' ? part : encode(toText(rendering.resolve(part)), (index - 1) / 2);
      rendering.checkLength(content.length);
    }
    return content;
  };
}

export function renderValue(template: unknown, variables: Variables, options: RenderOptions): unknown {
  return parseExact(new JsonTemplate(template).render(variables, options), 2 * MAX_DEPTH);
}

export function renderText(template: string, variables: Variables, options: RenderOptions): string {
  const rendering = new Rendering(variables, options);
  return rendering.count(compileText(template)(rendering));
}

/** Replaces each reference with a plain word, so that the URL can be validated when it is saved. */
export function toUrlSkeleton(template: string): string {
  return template.replace(REFERENCE, 'x');
}

export function renderUrl(template: string, variables: Variables, options: RenderOptions): string {
  const render = compileText(template, parseReference, (value) => encodeURIComponent(value.toWellFormed()));
  const url = render(new Rendering(variables, options));
  // Encoding cannot make "..", "." or nothing into an ordinary segment.
  const pathShape = (written: string): string | undefined =>
    URL.parse(written, 'http://host/a/b/')?.pathname.replace(/[^/]+/g, 'x');
  if (pathShape(url) === pathShape(toUrlSkeleton(template))) return url;
  throw new RenderError('A value in the URL is empty, "." or "..", which would change its path');
}
