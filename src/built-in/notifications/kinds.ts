// The kinds of notification, and the channels that carry them out of the bus. The console reads this file too.

export const CHANNELS = ['email', 'sms', 'chat'] as const;
export type Channel = (typeof CHANNELS)[number];

/** The kinds that a policy and a person can turn on and off. */
export const SWITCHED_KINDS = ['todo', 'result', 'urge', 'transfer'] as const;
export type SwitchedKind = (typeof SWITCHED_KINDS)[number];

export const KINDS = [...SWITCHED_KINDS, 'cc', 'reminder', 'escalation'] as const;
export type Kind = (typeof KINDS)[number];

/** Whose switches a kind goes by. Undefined for one that stays in-app. */
export function switchedAs(kind: Kind): SwitchedKind | undefined {
  if (kind === 'reminder' || kind === 'escalation') return 'todo';
  return kind === 'cc' ? undefined : kind;
}
