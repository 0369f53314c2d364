// Measures, wraps and draws text, using for each character the first font that has it.
import { readFileSync } from 'node:fs';
import * as fontkit from 'fontkit';

/** In order of preference. Each font is loaded when a character first needs it. */
const FONTS = ['NotoSansSC', 'NotoSans', 'NotoSansThai', 'NotoSansKR'] as const;
type FontName = (typeof FONTS)[number];

const ALPHABETIC = '\\p{sc=Latin}\\p{sc=Greek}\\p{sc=Cyrillic}';
/** The Chinese font has some of these letters, but full-width, or in another style than the rest of their word. */
const NEEDS_ALPHABETIC_FONT = new RegExp(`(?![ -~ⅰ-ⅿⅠ-ⅯＡ-Ｚａ-ｚ])[${ALPHABETIC}]`, 'u');
const WORD = `[!-~${ALPHABETIC}\\p{sc=Thai}\\p{M}]+`;
/** A word or number, or any other single character, with the punctuation that may not start or end a line. */
const UNBREAKABLE = new RegExp(`[（《「『【“]*(?:${WORD}|\\p{sc=Hangul}+|.)[，。、；：！？）》」』】”]*`, 'gsu');
const WORD_OR_CHARACTER = new RegExp(`${WORD}|.`, 'gsu');
/**
 * The smallest unit at which a word that is too long may be broken. Thai's sara am is a letter, but is drawn partly
 * over the one before it.
 */
const CLUSTER = /\[U\+\w+\]|.[\p{M}ำ]*/gsu;
const THAI = /\p{sc=Thai}/u;
/** Finding Thai words takes more than linear time, so a run longer than this breaks anywhere. */
const MAX_THAI_RUN = 2_000;
/** From the top of a line to its baseline, at a size of one point. */
const ASCENT = 1.16;

interface Face {
  file: Buffer;
  font: fontkit.Font;
  widths: Map<string, number>;
}

export class Typesetter {
  readonly #faces = new Map<FontName, Face>();
  readonly #thaiWords = new Intl.Segmenter('th', { granularity: 'word' });

  /** A character that no font has is printed as its code point, so that a rare name is still identifiable. */
  printable(content: string): string {
    return content
      .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
      .replace(/\r\n?|[\u2028\u2029]/g, '\n')
      .replace(/(?!\u3000)[\t\p{Zs}]/gu, ' ')
      .replace(/\P{M}\p{M}{1,8}|[\u1100-\u11ff]+/gu, (decomposed) => decomposed.normalize())
      .replace(/[^\n -~]/gu, (character) => {
        const point = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
        return this.#findFont(character) && !/\p{C}/u.test(character) ? character : `[U+${point.padStart(4, '0')}]`;
      });
  }

  /** The width of printable text at a size of one point. */
  width(content: string): number {
    let total = 0;
    for (const [name, run] of this.#splitByFont(content)) {
      const { font, widths } = this.#loadFace(name);
      for (const character of run) {
        const width =
          widths.get(character) ?? font.glyphForCodePoint(character.codePointAt(0) ?? 0).advanceWidth / font.unitsPerEm;
        widths.set(character, width);
        total += width;
      }
    }
    return total;
  }

  /** Draws one line of printable text, whose top is at `y`. */
  draw(doc: PDFKit.PDFDocument, line: string, size: number, x: number, y: number): void {
    let left = x;
    for (const [name, run] of this.#splitByFont(line)) {
      doc.registerFont(name, this.#loadFace(name).file).font(name).fontSize(size);
      // Noto Sans's `ccmp` splits letters such as ị into two glyphs, from which a search reads only the i. fontkit takes
      // an object that turns features off, which pdfkit's types lack.
      const features = NEEDS_ALPHABETIC_FONT.test(run) ? ({ ccmp: false } as never) : undefined;
      doc.text(run, left, y + ASCENT * size, { lineBreak: false, baseline: 'alphabetic', features });
      left = doc.x;
    }
  }

  wrap(content: string, size: number, maxWidth: number): string[] {
    const limit = maxWidth / size + 1e-6;
    return this.printable(content)
      .split('\n')
      .flatMap((paragraph) => {
        const lines = [''];
        let used = 0;
        const pieces = (paragraph.match(UNBREAKABLE) ?? [])
          .flatMap((piece) => (THAI.test(piece) && piece.length <= MAX_THAI_RUN ? this.#splitThaiWords(piece) : piece))
          .flatMap((piece) => (this.width(piece) > limit ? (piece.match(CLUSTER) ?? []) : piece));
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

  #splitThaiWords(thai: string): string[] {
    return Array.from(this.#thaiWords.segment(thai), ({ segment }) => segment);
  }

  /** Splits the text into runs that each use one font. */
  #splitByFont(content: string): [FontName, string][] {
    if (/^[ -~\u4e00-\u9fa5]*$/.test(content)) return [[FONTS[0], content]];
    const runs: [FontName, string][] = [];
    for (const word of content.match(WORD_OR_CHARACTER) ?? []) {
      const preferred = NEEDS_ALPHABETIC_FONT.test(word) ? 'NotoSans' : undefined;
      for (const character of word) {
        const name = this.#findFont(character, preferred) ?? FONTS[0];
        const last = runs.at(-1);
        if (last?.[0] === name) last[1] += character;
        else runs.push([name, character]);
      }
    }
    return runs;
  }

  #findFont(character: string, preferred?: FontName): FontName | undefined {
    const has = (name: FontName): boolean =>
      this.#loadFace(name).font.hasGlyphForCodePoint(character.codePointAt(0) ?? 0);
    return preferred && has(preferred) ? preferred : FONTS.find(has);
  }

  #loadFace(name: FontName): Face {
    let face = this.#faces.get(name);
    if (!face) {
      const file = readFileSync(new URL(`../assets/${name}-Regular.ttf`, import.meta.url));
      face = { file, font: fontkit.create(file) as fontkit.Font, widths: new Map() };
      this.#faces.set(name, face);
    }
    return face;
  }
}
