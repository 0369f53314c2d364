// Formats form data for people, on cards, sheets and the export. The console imports this file too.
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

  /** Fields that have a label come first, in the order of the labels. */
  inOrder(names: string[]): string[] {
    const position = (name: string): number => this.#positions.get(name) ?? this.#positions.size;
    return names.toSorted((a, b) => position(a) - position(b));
  }

  /** With `oneLine`, records and their fields are separated by punctuation instead of line breaks. */
  value(value: unknown, oneLine = false): string {
    const isChinese = this.locale !== 'en';
    if (typeof value === 'boolean') return (value ? YES : NO)[this.locale];
    if (Array.isArray(value)) {
      const recordSeparator = oneLine ? (isChinese ? '；' : '; ') : '\n';
      const separator = value.some(isRecord) ? recordSeparator : isChinese ? '、' : ', ';
      return value.map((item) => this.value(item, true)).join(separator);
    }
    if (!isRecord(value)) return describeBinary(value) ?? toText(value);
    return this.inOrder(Object.keys(value))
      .map((name) => `${this.label(name)}${isChinese ? '：' : ': '}${this.value(value[name], true)}`)
      .join(oneLine ? (isChinese ? '，' : ', ') : '\n');
  }
}

/** Splits a base64 `data:` URL. Returns undefined for any other value. */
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
