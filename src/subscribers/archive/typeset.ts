import * as fontkit from 'fontkit';

/** A Latin word or number, or any other single character, with the punctuation that may not start or end a line. */
const UNBREAKABLE = /[（《「『【“]*(?:\[U\+\w+\]|[!-~]+|.)[，。、；：！？）》」』】”]*/gsu;

/** Measures and wraps text in the one font that sheets use. */
export class Typesetter {
  readonly #font: fontkit.Font;
  readonly #widths = new Map<string, number>();

  constructor(fontFile: Buffer) {
    this.#font = fontkit.create(fontFile) as fontkit.Font;
  }

  /** A character that the font lacks is printed as its code point, so that a rare name is still identifiable. */
  printable(content: string): string {
    return content
      .replace(/\r\n?/g, '\n')
      .replaceAll('\t', ' ')
      .replace(/[^\n -~]/gu, (character) => {
        const point = character.codePointAt(0) ?? 0;
        const isDrawn = this.#font.hasGlyphForCodePoint(point) && !/\p{C}/u.test(character);
        return isDrawn ? character : `[U+${point.toString(16).toUpperCase().padStart(4, '0')}]`;
      });
  }

  /** The width of printable text at a size of one point. */
  width(content: string): number {
    let total = 0;
    for (const character of content) {
      let width = this.#widths.get(character);
      if (width === undefined) {
        width = this.#font.glyphForCodePoint(character.codePointAt(0) ?? 0).advanceWidth / this.#font.unitsPerEm;
        this.#widths.set(character, width);
      }
      total += width;
    }
    return total;
  }

  wrap(content: string, size: number, maxWidth: number): string[] {
    const limit = maxWidth / size + 1e-6;
    return this.printable(content)
      .split('\n')
      .flatMap((paragraph) => {
        const lines = [''];
        let used = 0;
        const pieces = (paragraph.match(UNBREAKABLE) ?? []).flatMap((piece) =>
          this.width(piece) > limit ? [...piece] : piece,
        );
        for (const piece of pieces) {
          const width = this.width(piece);
          if (used > 0 && used + width > limit && piece !== ' ') {
            lines.push('');
            used = 0;
          }
          lines[lines.length - 1] += piece;
          used += width;
        }
        return lines;
      });
  }
}
