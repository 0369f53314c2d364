// Parses what is between {{ and }}: a path, and then any number of `?? fallback` and `| filter: arguments`.
import { type Text, text } from '../base/text.ts';
import { parseExact } from '../json/parse.ts';
import { type ApplyFilter, type Argument, FILTERS, type Filter } from './filters.ts';
import { SYSTEM_NAMES } from './variables.ts';

export const REFERENCE = /\{\{([^{}]*)\}\}/g;
export const WHOLE_REFERENCE = /^\{\{([^{}]*)\}\}$/;

const LITERAL = String.raw`'[^']*'|"[^"]*"|-?(?:0|[1-9]\d*)(?:\.\d+)?|null|true|false|\[\]`;
const FALLBACK = new RegExp(String.raw`\s*\?\?\s*(${LITERAL})`, 'y');
const FILTER = /\s*\|\s*([a-z]+)/y;
const [FIRST_ARGUMENT, NEXT_ARGUMENT] = [':', ','].map(
  (mark) => new RegExp(String.raw`\s*${mark}\s*(${LITERAL})(?:\s*=\s*(${LITERAL}))?`, 'y'),
) as [RegExp, RegExp];
/** A field's name may hold a `|`, but these patterns are taken for a mistyped step, also in full-width characters. */
const MISTYPED_STEP = new RegExp(
  String.raw`\s[?？]{2}|\s[|｜]\s*(?:[a-z]|$)|[|｜]\s*(?:${[...FILTERS.keys()].join('|')})\b`,
);
/** How many of a reference's `|` and `??` are tried as the end of its path. */
const MAX_SPLITS = 4;

export type Step = { fallback: unknown } | { filter: Filter; apply: ApplyFilter };

export interface Reference {
  written: string;
  /** The whole reference read as a path, which is used if such a field exists. Unset when there are no steps. */
  plainPath?: string[];
  /** The part before the steps: `field` as it is written, and `path` as keys. */
  field: string;
  path: string[];
  steps: Step[];
  problem?: Text;
}

export function parseReference(source: string): Reference {
  const written = source.trim();
  let problem: Text | undefined;
  for (const { index } of [...written.matchAll(/\||\?\?/g)].slice(0, MAX_SPLITS)) {
    const [field, steps] = [written.slice(0, index).trimEnd(), parseSteps(written, index)];
    if (MISTYPED_STEP.test(field)) break;
    if (Array.isArray(steps)) return { written, plainPath: parsePath(written), field, path: parsePath(field), steps };
    problem ??= steps;
  }
  const isMistyped = MISTYPED_STEP.test(written);
  return {
    written,
    field: written,
    path: parsePath(written),
    steps: [],
    problem: isMistyped ? (problem ?? SYNTAX) : undefined,
  };
}

const SYNTAX = text(
  "write a fallback as ?? null, ?? 0 or ?? 'none', and a filter as | name: argument, all with ASCII punctuation",
  "默认值的写法如 ?? null、?? 0 或 ?? '无'，过滤器的写法如 | 名称: 参数，标点须为半角",
);

function parsePath(field: string): string[] {
  const path = field.split('.');
  return SYSTEM_NAMES.some((name) => name === path[0]) ? ['system', ...path] : path;
}

/** Parses the steps from `start` to the end, or returns the syntax error. */
function parseSteps(written: string, start: number): Step[] | Text {
  let at = start;
  function take(pattern: RegExp): (string | undefined)[] | undefined {
    pattern.lastIndex = at;
    const match = pattern.exec(written);
    if (match) at = pattern.lastIndex;
    return match?.slice(1);
  }

  const steps: Step[] = [];
  while (at < written.length) {
    const [fallback] = take(FALLBACK) ?? [];
    if (fallback) {
      steps.push({ fallback: parseLiteral(fallback) });
      continue;
    }
    const [name] = take(FILTER) ?? [];
    if (!name) return SYNTAX;
    const filter = FILTERS.get(name);
    const names = [...FILTERS.keys()].join(', ');
    if (!filter) return text(`${name} is not a filter. There are ${names}`, `${name} 不是过滤器。可用：${names}`);
    const args: Argument[] = [];
    for (let next = take(FIRST_ARGUMENT); next; next = take(NEXT_ARGUMENT)) {
      args.push(next.filter((literal) => literal !== undefined).map(parseLiteral) as Argument);
    }
    const apply = filter.prepare(args);
    if (!apply) return filter.usage;
    steps.push({ filter, apply });
  }
  return steps;
}

function parseLiteral(written: string): unknown {
  return /^['"]/.test(written) ? written.slice(1, -1) : parseExact(written);
}
