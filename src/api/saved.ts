import type { Locale, Text } from '../base/text.ts';

/** A row that was saved, with anything that the person who saved it should know. */
export interface Saved {
  id: number;
  warnings: Text[];
}

export function withWarnings<View>(view: View, { warnings }: Saved, locale: Locale): View & { warnings?: string[] } {
  return { ...view, warnings: warnings.length > 0 ? warnings.map((warning) => warning[locale]) : undefined };
}
