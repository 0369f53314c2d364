// Formats form data for people, on cards, sheets and the export. The console imports this file too.
import { collapseBlanks, type Locale, oneLine, text } from '../../base/text.ts';
import { isRecord, toText } from '../../json/raw.ts';

const [YES, NO] = [text('Yes', '是'), text('No', '否')];
/** A label or a unit is repeated in every row, so it is cut to this length. */
const MAX_LABEL_LENGTH = 200;
const SEPARATORS = {
  en: { records: '; ', items: ', ', fields: ', ', colon: ': ' },
  'zh-CN': { records: '；', items: '、', fields: '，', colon: '：' },
};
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
    return shorten((this.#positions.has(name) && this.labels.fieldLabels[name]) || name);
  }

  /** Fields that have a label come first, in the order of the labels. */
  inOrder(names: string[]): string[] {
    const position = (name: string): number => this.#positions.get(name) ?? this.#positions.size;
    return names.toSorted((a, b) => position(a) - position(b));
  }

  /** A field's value on one line. Only as much of it is made as is shown. */
  line(value: unknown, name: string, maxCharacters: number): string {
    // Blanks are dropped before the cut, so that a line which is cut is also full, and can be told by its length.
    const pieces = this.#pieces(value, name, true);
    return oneLine(this.#join(pieces, 4 * maxCharacters, collapseBlanks), maxCharacters);
  }

  /** A field's value, with a line for each record or each field of one. It stops soon after `maxLength`. */
  lines(value: unknown, name: string, maxLength: number): string {
    return this.#join(this.#pieces(value, name, false), maxLength);
  }

  #join(pieces: Iterable<string>, maxLength: number, clean = (piece: string) => piece): string {
    let joined = '';
    for (const piece of pieces) {
      if (joined.length > maxLength) return `${joined}…`;
      joined += clean(piece);
    }
    return joined;
  }

  *#pieces(value: unknown, name: string, isInline: boolean): Generator<string> {
    const { records, items, fields, colon } = SEPARATORS[this.locale];
    if (typeof value === 'boolean') yield (value ? YES : NO)[this.locale];
    else if (Array.isArray(value)) {
      const separator = value.some(isRecord) ? (isInline ? records : '\n') : items;
      for (const [index, item] of value.entries()) {
        if (index > 0) yield separator;
        yield* this.#pieces(item, name, true);
      }
    } else if (isRecord(value)) {
      for (const [index, key] of this.inOrder(Object.keys(value)).entries()) {
        yield (index === 0 ? '' : isInline ? fields : '\n') + this.label(key) + colon;
        yield* this.#pieces(value[key], key, true);
      }
    } else yield describeBinary(value) ?? this.#format(toText(value), name);
  }

  #format(value: string, name: string): string {
    const { fieldFormats } = this.labels;
    const { unit, options = {} } = (Object.hasOwn(fieldFormats, name) && fieldFormats[name]) || {};
    if (Object.hasOwn(options, value)) return options[value] as string;
    return unit && value ? `${value} ${shorten(unit)}` : value;
  }
}

function shorten(label: string): string {
  return label.length > MAX_LABEL_LENGTH ? `${label.slice(0, MAX_LABEL_LENGTH - 1).toWellFormed()}…` : label;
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
