import type { Locale } from '../../src/base/text.ts';

const BROWSER_LOCALE_KEY = 'zenith-bus.locale';

/** Caches the signed-in user's own language, which the server stores. */
const USER_LOCALE_KEY = 'zenith-bus.own-locale';

function readPreferredLocale(): Locale {
  return /^zh/i.test(
    sessionStorage.getItem(USER_LOCALE_KEY) ?? localStorage.getItem(BROWSER_LOCALE_KEY) ?? navigator.language,
  )
    ? 'zh-CN'
    : 'en';
}

/** The language is fixed until the page reloads. Switching reloads, and the URL keeps the page and its filters. */
export const locale = readPreferredLocale();
export const otherLocale: Locale = locale === 'en' ? 'zh-CN' : 'en';

export function switchLanguage(): void {
  sessionStorage.removeItem(USER_LOCALE_KEY);
  localStorage.setItem(BROWSER_LOCALE_KEY, otherLocale);
  location.reload();
}

export function applyUserLanguage(userLocale: Locale | null): void {
  if (userLocale) sessionStorage.setItem(USER_LOCALE_KEY, userLocale);
  else sessionStorage.removeItem(USER_LOCALE_KEY);
  if (readPreferredLocale() !== locale) location.reload();
}

/** Picks the text in the current language. Both are arguments, so neither can be forgotten. */
export function t(en: string, zh: string): string {
  return locale === 'en' ? en : zh;
}
