import { type Locale, type Text, text } from '../base/text.ts';

/** A message for a person or a group. All of it is plain text, which each channel renders in its own way. */
export interface Message {
  locale: Locale;
  title: string;
  /** A tenant's own wording, which may have several lines. */
  content?: string;
  facts: [label: string, value: string][];
  /** For a digest. */
  items?: { title: string; detail: string; link?: string }[];
  link?: string;
  /** For a chat app, when the message is about a task. */
  card?: TaskCard;
  /** An email address, a phone number or a chat id. */
  to?: string;
  /** An SMS is a template that the provider has approved, with values for its variables, in order. */
  sms?: { template: string; params: [name: string, value: string][] };
  /** Machine-readable fields, which only an HTTP connector sends. */
  data?: object;
}

export interface TaskCard {
  /** The form fields that the definition shows on cards. */
  fields: [label: string, value: string][];
  /** Whether the card offers Approve and Reject. */
  hasButtons: boolean;
  /** The state of the task, or the result of the last button press. */
  status?: string;
  /** The card will not be updated again. */
  isFinal?: boolean;
}

export const OPEN_LINK = text('Open', '查看详情');

export function formatFact([label, value]: [string, string], locale: Locale): string {
  return `${label}${locale === 'en' ? ': ' : '：'}${value}`;
}

export function formatHeadline(heading: Text, label: string, locale: Locale): string {
  return locale === 'en' ? `${heading.en}: ${label}` : `【${heading[locale]}】${label}`;
}
