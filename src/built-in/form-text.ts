// Form data as a person would write it, for cards, sheets and the export. The console reads this file too.
import { type Locale, text } from '../base/text.ts';
import type { DefinitionSettings } from '../events/schema.ts';
import { isRecord, toText } from '../json/raw.ts';

const [YES, NO] = [text('Yes', '是'), text('No', '否')];
const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)?(?:;[\w.+-]+=[^;,]*){0,8};base64,/i;

export type Labels = DefinitionSettings['fieldLabels'];

export class FormText {
  readonly #positions: Map<string, number>;

  constructor(
    private readonly labels: Labels,
    private readonly locale: Locale,
  ) {
    this.#positions = new Map(Object.keys(labels ?? {}).map((name, position) => [name, position]));
  }

  label(name: string): string {
    return (this.#positions.has(name) && this.labels?.[name]) || name;
  }

  /** Those that have a label come first, in the labels' order. */
  inOrder(names: string[]): string[] {
    const position = (name: string): number => this.#positions.get(name) ?? this.#positions.size;
    return names.toSorted((a, b) => position(a) - position(b));
  }

  /** With `oneLine`, records and their fields are parted by punctuation, and not by line breaks. */
  value(value: unknown, oneLine = false): string {
    const isChinese = this.locale !== 'en';
    if (typeof value === 'boolean') return (value ? YES : NO)[this.locale];
    if (Array.isArray(value)) {
      const betweenRecords = oneLine ? (isChinese ? '；' : '; ') : '\n';
      const between = value.some(isRecord) ? betweenRecords : isChinese ? '、' : ', ';
      return value.map((item) => this.value(item, true)).join(between);
    }
    if (!isRecord(value)) return describeBinary(value) ?? toText(value);
    return this.inOrder(Object.keys(value))
      .map((name) => `${this.label(name)}${isChinese ? '：' : ': '}${this.value(value[name], true)}`)
      .join(oneLine ? (isChinese ? '，' : ', ') : '\n');
  }
}

/** The parts of a `data:` URL that holds base64. */
export function readDataUrl(value: unknown): { type: string; base64: string } | undefined {
  const match = typeof value === 'string' ? DATA_URL.exec(value) : null;
  if (!match) return undefined;
  return { type: match[1]?.toLowerCase() ?? 'application/octet-stream', base64: match.input.slice(match[0].length) };
}

function describeBinary(value: unknown): string | undefined {
  const data = readDataUrl(value);
  if (!data) return undefined;
  const bytes = Math.floor((data.base64.replace(/[\s=]/g, '').length * 3) / 4);
  return `[${data.type}, ${bytes < 1024 ? `${bytes} B` : `${Math.round(bytes / 1024)} KB`}]`;
}
