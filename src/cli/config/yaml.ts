// A configuration file as YAML, with every number kept as it was written.
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type Scalar, stringify, visit } from 'yaml';
import type { Path } from '../../config/kinds.ts';
import { formatPath, parseExact } from '../../json/parse.ts';
import { isRecord, RawJson } from '../../json/raw.ts';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

export interface ConfigFile {
  config: Record<string, unknown>;
  /** The line of an issue's path, or of its nearest parent that the file has. */
  findLine(path: string): number;
}

export class ConfigFileError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

export function parseConfig(bytes: Uint8Array): ConfigFile {
  const lineCounter = new LineCounter();
  const lineAt = (offset = 0): number => Math.max(1, lineCounter.linePos(offset).line);
  const source = decode(bytes).replace(/\r\n?/g, '\n');
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false });
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) {
    const line = lineAt(problem.pos[0]);
    const reason = problem.code === 'MULTIPLE_DOCS' ? 'A file holds one YAML document' : problem.message;
    throw new ConfigFileError(line, reason + suggestFix(source.split('\n')[line - 1] ?? ''));
  }

  visit(document, {
    // YAML reads 007 as seven, and +8613800138000 as a number. Anything that is not a JSON number stays text here.
    Scalar(role, node: Scalar) {
      const { value, source = '' } = node;
      if (role === 'key' && value === '__proto__')
        throw new ConfigFileError(lineAt(node.range?.[0]), '__proto__ cannot be a key');
      if (typeof value === 'number')
        node.value = role !== 'key' && JSON_NUMBER.test(source) ? parseExact(source) : source;
    },
    Alias(_role, node, ancestors) {
      const target = node.resolve(document);
      if (!target || ancestors.includes(target))
        throw new ConfigFileError(lineAt(node.range?.[0]), `*${node.source} names no anchor that has ended`);
    },
  });
  const lines = new Map<string, number>();
  function recordLines(node: unknown, path: Path, start = isNode(node) ? node.range?.[0] : 0): void {
    lines.set(formatPath(path), lineAt(start));
    if (isSeq(node)) for (const [index, item] of node.items.entries()) recordLines(item, [...path, index]);
    for (const { key, value } of isMap(node) ? node.items : []) {
      if (isScalar(key)) recordLines(value, [...path, String(key.value)], key.range?.[0]);
    }
  }
  recordLines(document.contents, []);

  const config = document.toJS({ maxAliasCount: 10_000 });
  if (!isRecord(config)) throw new ConfigFileError(1, 'It must have keys such as connectors: and subscriptions:');
  const findLine = (path: string): number =>
    lines.get(path) ?? findLine(path.slice(0, Math.max(0, path.search(/[.[][^.[]*$/))));
  return { config, findLine };
}

/** A hint for mistakes that are hard to see in typed or pasted text. */
function suggestFix(line: string): string {
  if (line.startsWith('```')) return '. Remove the ``` lines';
  return /[\u00a0\u3000：]/.test(line) ? '. This line has a full-width colon, or a space that is not a plain one' : '';
}

/** YAML is UTF-8 or, as PowerShell saves an export, UTF-16 with a byte order mark. */
function decode(bytes: Uint8Array): string {
  const encoding = { 255: 'utf-16le', 254: 'utf-16be' }[bytes[0] ?? 0] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const line = new TextDecoder(encoding)
      .decode(bytes)
      .split('\n')
      .findIndex((each) => each.includes('\ufffd'));
    throw new ConfigFileError(line + 1, 'This is not UTF-8. Save the file as UTF-8');
  }
}

export function stringifyConfig(config: unknown): string {
  const exactNumber = {
    tag: 'tag:yaml.org,2002:float',
    default: true,
    identify: (value: unknown) => value instanceof RawJson,
    resolve: String,
    stringify: ({ value }: Scalar) => String(value),
  };
  return stringify(config, { customTags: [exactNumber], merge: true, lineWidth: 0, aliasDuplicateObjects: false });
}
