export const LOCALES = ['zh-CN', 'en'] as const;
export type Locale = (typeof LOCALES)[number];

/** Words for a person, in every language we speak. Keeping them side by side keeps them complete. */
export type Text = Record<Locale, string>;

export function text(en: string, zh: string): Text {
  return { en, 'zh-CN': zh };
}
