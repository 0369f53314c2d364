import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Locale } from '../../src/base/text.ts';

/** Picks the text in the current language. Both are arguments, so neither can be forgotten. */
export type Translate = (en: string, zh: string) => string;

export const LocaleContext = createContext<Locale>('en');

export function translator(locale: Locale): Translate {
  return (en, zh) => (locale === 'en' ? en : zh);
}

export function useTranslate(): Translate {
  return translator(useContext(LocaleContext));
}

/** The element's own `lang` comes first, for a portal with a language switch. Then the person's, the page's, the browser's. */
export function chooseLocale(element: HTMLElement, own: Locale | null | undefined): Locale {
  const language = element.lang || own || document.documentElement.lang || navigator.language;
  return /^zh/i.test(language) ? 'zh-CN' : 'en';
}
