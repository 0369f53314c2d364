export const LOCALES = ['zh-CN', 'en'] as const;
export type Locale = (typeof LOCALES)[number];

/** A message in every supported language. The type makes it impossible to forget one. */
export type Text = Record<Locale, string>;

export function text(en: string, zh: string): Text {
  return { en, 'zh-CN': zh };
}

export function collapseBlanks(content: string): string {
  return content.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ');
}

/** Users' text for a place that holds one line: no breaks, no control or direction marks, and not too long. */
export function oneLine(content: string, maxCharacters = 200): string {
  // Twice the limit in code units is at least the limit in characters, and keeps the work small.
  // A text that is mostly blank may be cut sooner.
  const line = collapseBlanks(content.trimStart().slice(0, 100 * maxCharacters))
    .trim()
    .slice(0, 2 * maxCharacters + 2);
  const characters = [...line.toWellFormed()];
  return characters.length > maxCharacters
    ? `${characters.slice(0, maxCharacters - 1).join('')}…`
    : characters.join('');
}
