// What a definition's BPMN does with the variables that a task sets.

import { groupBy } from '../../base/collections.ts';

/** Cuts the XML before each node and flow, so that a node's text has its listeners, mappings and loop. */
const ELEMENT_START =
  /<(?:\w+:)?(?=(?:sequenceFlow|\w*[tT]ask|\w+Gateway|\w+Event|subProcess|transaction|callActivity)\s)/;
/** A number, or a string other than 'true' and 'false'. */
const OTHER_LITERAL = String.raw`(?:\d+|'(?!(?:true|false)')[^']*')`;
const COMPARISON = String.raw`\s*(?:[=!]=|\beq\b|\bne\b|\.equals\w*\()\s*`;

interface Element {
  tag: string;
  id: string | undefined;
  sourceRef: string | undefined;
  targetRef: string | undefined;
  expressions: string;
}

export class Model {
  readonly #elements: Element[];
  readonly #byId: Map<string | undefined, Element[]>;
  readonly #flowsFrom: Map<string | undefined, Element[]>;

  /** The file may hold other processes beside the one with this key. */
  constructor(xml: string, key: string) {
    const own = xml.split(/<(?:\w+:)?process(?=\s)/).find((part) => attributeOf(part, 'id') === key) ?? xml;
    this.#elements = own.split(ELEMENT_START).map(parseElement);
    this.#byId = groupBy(this.#elements, ({ id }) => id);
    this.#flowsFrom = groupBy(this.#elements, ({ sourceRef }) => sourceRef);
  }

  get hasUserTask(): boolean {
    return this.#elements.some(({ tag }) => tag === 'userTask');
  }

  /** A press must not set a variable that is compared with text: to the engine, `false == 'Y'` is true. */
  readsAsBoolean(name: string): boolean {
    const all = this.#elements.map(({ expressions }) => expressions).join('\n');
    const variable = patternOf(name);
    const asOther = new RegExp(`${variable}${COMPARISON}${OTHER_LITERAL}|${OTHER_LITERAL}${COMPARISON}${variable}`);
    return new RegExp(variable).test(all) && !asOther.test(all);
  }

  /** Whether the variable is read once this task is done, before another user task could set it again. */
  readsAfter(nodeKey: string, name: string): boolean {
    const [variable, reached] = [new RegExp(patternOf(name)), new Set(this.#byId.get(nodeKey))];
    for (const element of reached) {
      if (variable.test(element.expressions)) return true;
      for (const next of this.#listNext(element)) if (next.tag !== 'userTask') reached.add(next);
    }
    return false;
  }

  #listNext({ tag, id, targetRef }: Element): Element[] {
    if (tag === 'sequenceFlow') return this.#byId.get(targetRef) ?? [];
    // The nesting is not parsed, so an end event may be that of any subprocess.
    if (tag === 'endEvent') return this.#elements.filter((each) => /^(subProcess|transaction)$/.test(each.tag));
    return (id && this.#flowsFrom.get(id)) || [];
  }
}

function parseElement(text: string): Element {
  const expressions = (text.match(/[$#]\{[^}]*\}/g) ?? []).join('\n');
  return {
    tag: /^\w*/.exec(text)?.[0] ?? '',
    id: attributeOf(text, 'id'),
    sourceRef: attributeOf(text, 'sourceRef'),
    targetRef: attributeOf(text, 'targetRef'),
    expressions: expressions.replace(/"|&(?:quot|apos|#34|#39);/g, "'"),
  };
}

/** Of the tag with which the text begins. Another attribute's value may hold a `>`. */
function attributeOf(text: string, name: string): string | undefined {
  return new RegExp(`^(?:[^>"']|"[^"]*"|'[^']*')*?\\s${name}=["']([^"']*)`).exec(text)?.[1];
}

function patternOf(name: string): string {
  return `(?<![\\w.'])${name.replace(/[^\p{L}\d_]/gu, '.')}(?![\\w'])`;
}
