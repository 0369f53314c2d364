import type { Locale } from '../../src/base/text.ts';

const STORED = 'zenith-bus.locale';

/** Fixed for the life of the page. Switching reloads, and the URL keeps the page and its filters. */
export const locale: Locale = /^zh/i.test(localStorage.getItem(STORED) ?? navigator.language) ? 'zh-CN' : 'en';

export function switchLanguage(): void {
  localStorage.setItem(STORED, locale === 'en' ? 'zh-CN' : 'en');
  location.reload();
}

/** Both languages stand side by side, so neither can lack a text. */
export function t(en: string, zh: string): string {
  return locale === 'en' ? en : zh;
}
