import type { Locale, Text } from '../base/text.ts';

/** Something to tell a person or a group. All of it is plain text, which each channel renders in its own way. */
export interface Message {
  locale: Locale;
  title: string;
  facts: [label: string, value: string][];
  link?: string;
  /** An email address or a phone number. */
  to?: string;
  /** An SMS is a template that the provider has approved, with values for its variables, in order. */
  sms?: { template: string; params: [name: string, value: string][] };
  /** For a machine to read, where the connector is an HTTP one. */
  data?: object;
}

export function factLine([label, value]: [string, string], locale: Locale): string {
  return `${label}${locale === 'en' ? ': ' : '：'}${value}`;
}

export function headline(heading: Text, label: string, locale: Locale): string {
  return locale === 'en' ? `${heading.en}: ${label}` : `【${heading[locale]}】${label}`;
}
