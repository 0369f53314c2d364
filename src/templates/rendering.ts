// One rendering of a template. It resolves references, and enforces the limits on size and work.
import { MIB } from '../base/memory.ts';
import { oneLine } from '../base/text.ts';
import { isRecord, RawJson, toText } from '../json/raw.ts';
import type { Reference } from './reference.ts';
import type { Variables } from './variables.ts';

export const MAX_RENDERED_BYTES = 4 * MIB;
/** Work is limited as well as size, because rows of empty values take time but produce no bytes. */
const MAX_STEPS = 1_000_000;
const CHARACTERS_PER_STEP = 16;

/** The template cannot be rendered from this input. */
export class RenderError extends Error {}
export class RenderTooLarge extends RenderError {}

/** Returns a `RenderError` in place of throwing it. */
export function tryRender<Result>(render: () => Result): Result | RenderError {
  try {
    return render();
  } catch (error) {
    if (error instanceof RenderError) return error;
    throw error;
  }
}

export interface RenderOptions {
  zone: string;
  /** A lower limit, for a caller that first tries without reserving memory. */
  maxBytes?: number;
  /** An error may quote the value at fault. A job's may not, since people who cannot see the form read it. */
  quotesValues?: boolean;
  /** For previews and tests. It is called for each field that is looked up, and a reference that fails is then null. */
  onLookUp?(field: string, isFound: boolean): void;
}

export class Rendering {
  #bytes = 0;
  #steps = 0;
  /** The innermost row of an `$each`. */
  #row: object | undefined;

  constructor(
    private readonly variables: Variables,
    private readonly options: RenderOptions,
  ) {}

  /** Counts a piece of the result toward the limits, and returns it. */
  count(piece: string): string {
    this.#bytes += Buffer.byteLength(piece);
    this.checkLength(0);
    this.#spend(1);
    return piece;
  }

  /** Checks the length of a text that is still being built. The text is counted once it is complete. */
  checkLength(length: number): void {
    if (this.#bytes + length > (this.options.maxBytes ?? MAX_RENDERED_BYTES)) {
      throw new RenderTooLarge('The rendered template would be over the limit of 4 MiB');
    }
  }

  resolve(reference: Reference): unknown {
    const plain = reference.plainPath && this.#lookUp(reference.plainPath);
    if (plain !== undefined) return plain;
    let value = this.#lookUp(reference.path);
    this.options.onLookUp?.(reference.field, value !== undefined);

    let reason = 'is missing';
    for (const step of reference.steps) {
      this.#spend('filter' in step ? step.filter.cost + measureLength(value) / CHARACTERS_PER_STEP : 1);
      if ('fallback' in step) value ??= step.fallback;
      else if (value !== undefined) {
        const result = step.apply(value, this.options.zone);
        this.#spend(measureLength(result) / CHARACTERS_PER_STEP);
        if (result === undefined) reason = this.#describeMisfit(value, step.filter.needs);
        value = result;
        if (result === undefined && !step.filter.allowsFallback) break;
      }
    }
    return value === undefined ? this.#fail(reference, reason) : value;
  }

  mapRows(list: Reference, renderRow: () => string): string[] {
    const items = this.resolve(list);
    if (!Array.isArray(items)) return this.#fail(list, this.#describeMisfit(items, 'a list')) ?? [];
    const outer = this.#row;
    const rows = items.map((item, index) => {
      this.#row = { item, index, position: index + 1 };
      return renderRow();
    });
    this.#row = outer;
    return rows;
  }

  #lookUp(path: string[]): unknown {
    const scope = this.#row && Object.hasOwn(this.#row, path[0] ?? '') ? this.#row : this.variables;
    return this.#follow(scope, path, 0);
  }

  /** A key may hold dots, so if the shortest key finds nothing, longer ones are tried. */
  #follow(value: unknown, path: string[], start: number): unknown {
    if (start === path.length) return value;
    if (!isRecord(value) && !Array.isArray(value)) return undefined;
    for (let [end, key] = [start + 1, path[start] as string]; end <= path.length; key += `.${path[end++]}`) {
      this.#spend(1 + key.length / CHARACTERS_PER_STEP);
      if (!Object.hasOwn(value, key) || (Array.isArray(value) && key === 'length')) continue;
      const found = this.#follow((value as Record<string, unknown>)[key], path, end);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  #describeMisfit(value: unknown, needs: string): string {
    const kind = isRecord(value) ? 'an object' : Array.isArray(value) ? 'a list' : value === null && 'null';
    const shown = kind || (this.options.quotesValues && `"${oneLine(toText(value).slice(0, 100), 40)}"`);
    return shown ? `is ${shown}, which is not ${needs}` : `is not ${needs}`;
  }

  #fail({ field }: Reference, reason: string): null {
    if (this.options.onLookUp) return null;
    throw new RenderError(`The variable {{${field}}} ${reason}`);
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new RenderError('The template takes over 1,000,000 steps for this input');
  }
}

function measureLength(value: unknown): number {
  // A number's digits cost more than a text's characters.
  if (value instanceof RawJson) return value.text.length * 4;
  return typeof value === 'string' ? value.length : 0;
}
