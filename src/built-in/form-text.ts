// Formats form data for people, on cards, sheets and the export. The console imports this file too.
import { type Locale, text } from '../base/text.ts';
import { isRecord, toText } from '../json/raw.ts';

const [YES, NO] = [text('Yes', '是'), text('No', '否')];
const DATA_URL = /^data:([\w.+-]+\/[\w.+-]+)?(?:;[\w.+-]+=[^;,]*){0,8};base64,/i;

export interface FieldFormat {
  unit?: string;
  /** The label of each value that can be chosen. */
  options?: Record<string, string>;
}

export interface Labels {
  fieldLabels: Record<string, string>;
  fieldFormats: Record<string, FieldFormat>;
}

export class FormText {
  readonly #positions: Map<string, number>;

  constructor(
    private readonly labels: Labels,
    private readonly locale: Locale,
  ) {
    this.#positions = new Map(Object.keys(labels.fieldLabels).map((name, position) => [name, position]));
  }

  label(name: string): string {
    return (this.#positions.has(name) && this.labels.fieldLabels[name]) || name;
  }

  /** Fields that have a label come first, in the order of the labels. */
  inOrder(names: string[]): string[] {
    const position = (name: string): number => this.#positions.get(name) ?? this.#positions.size;
    return names.toSorted((a, b) => position(a) - position(b));
  }

  /** `name` is that of its field. With `oneLine`, records and their fields are separated by punctuation instead of line breaks. */
  value(value: unknown, name: string, oneLine = false): string {
    const isChinese = this.locale !== 'en';
    if (typeof value === 'boolean') return (value ? YES : NO)[this.locale];
    if (Array.isArray(value)) {
      const recordSeparator = oneLine ? (isChinese ? '；' : '; ') : '\n';
      const separator = value.some(isRecord) ? recordSeparator : isChinese ? '、' : ', ';
      return value.map((item) => this.value(item, name, true)).join(separator);
    }
    if (!isRecord(value)) return describeBinary(value) ?? this.#format(toText(value), name);
    return this.inOrder(Object.keys(value))
      .map((key) => `${this.label(key)}${isChinese ? '：' : ': '}${this.value(value[key], key, true)}`)
      .join(oneLine ? (isChinese ? '，' : ', ') : '\n');
  }

  #format(value: string, name: string): string {
    const { fieldFormats } = this.labels;
    const { unit, options = {} } = (Object.hasOwn(fieldFormats, name) && fieldFormats[name]) || {};
    if (Object.hasOwn(options, value)) return options[value] as string;
    return unit && value ? `${value} ${unit}` : value;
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
