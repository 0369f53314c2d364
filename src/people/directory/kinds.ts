// The kinds of notification, and the channels that send them. The console and the inbox element import this file too.

export const CHANNELS = ['email', 'sms', 'chat'] as const;
export type Channel = (typeof CHANNELS)[number];

/** The kinds that a policy or a recipient can turn on and off. */
export const SWITCHED_KINDS = ['todo', 'result', 'urge', 'transfer'] as const;
export type SwitchedKind = (typeof SWITCHED_KINDS)[number];

export const KINDS = [...SWITCHED_KINDS, 'cc', 'reminder', 'escalation'] as const;
export type Kind = (typeof KINDS)[number];

/** The kind whose switches apply to `kind`. Undefined for a kind that is in-app only. */
export function findSwitchedKind(kind: Kind): SwitchedKind | undefined {
  if (kind === 'reminder' || kind === 'escalation') return 'todo';
  return kind === 'cc' ? undefined : kind;
}
