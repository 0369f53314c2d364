export interface JsonObjectText {
  source: string;
  /** The line on which the object starts, counted from 1. */
  line: number;
}

export class SplitError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/**
 * Cuts a stream of text into its JSON objects. The text may be one object, an array of them, or JSON Lines. The
 * splitter keeps one object in memory at a time, and leaves validation to the parser.
 */
export class ObjectSplitter {
  #line = 1;
  #depth = 0;
  #inArray = false;
  #inString = false;
  #escaped = false;
  #piece: JsonObjectText | undefined;

  constructor(private readonly maxLength: number) {}

  push(chunk: string): JsonObjectText[] {
    const pieces: JsonObjectText[] = [];
    let start = 0;
    for (let at = 0; at < chunk.length; at += 1) {
      const character = chunk.charAt(at);
      if (!this.#piece && this.#opensObject(character)) {
        this.#piece = { source: '', line: this.#line };
        start = at;
      }
      if (this.#piece && this.#closesObject(character)) {
        pieces.push({ line: this.#piece.line, source: this.#piece.source + chunk.slice(start, at + 1) });
        this.#piece = undefined;
      }
      if (character === '\n') this.#line += 1;
    }
    if (this.#piece) {
      this.#piece.source += chunk.slice(start);
      if (this.#piece.source.length > this.maxLength) {
        throw new SplitError(this.#piece.line, 'the event that starts here is over 1 MiB, or lacks its closing brace');
      }
    }
    return pieces;
  }

  end(): void {
    if (this.#piece) throw new SplitError(this.#piece.line, 'the event that starts here lacks its closing brace');
    if (this.#inArray) throw new SplitError(this.#line, 'the array is not closed; the input may be cut short');
  }

  #opensObject(character: string): boolean {
    if (character === '{') return true;
    if (character === (this.#inArray ? ']' : '[')) this.#inArray = !this.#inArray;
    else if (!/[\s,]/.test(character)) {
      throw new SplitError(this.#line, `expected a JSON object, found ${JSON.stringify(character)}`);
    }
    return false;
  }

  #closesObject(character: string): boolean {
    if (this.#inString) {
      if (character === '\n') throw new SplitError(this.#line, 'a string is not closed on this line');
      this.#inString = this.#escaped || character !== '"';
      this.#escaped = !this.#escaped && character === '\\';
    } else if (character === '"') this.#inString = true;
    else if (character === '{') this.#depth += 1;
    else if (character === '}') this.#depth -= 1;
    return this.#depth === 0;
  }
}
