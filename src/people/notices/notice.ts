// What the files of this folder share: a notice, its addressee in a job, and the key that links the two.

import type { Subject } from '../../approvals/news.ts';
import type { Channel, Kind } from '../directory/kinds.ts';
import type { Clock } from '../directory/schedule.ts';
import type { UserKey } from '../directory/user.ts';

/** The user id of a log entry for a task of which nobody could be notified. */
export const NOBODY = '';

export interface NotifyDeps extends Clock {
  appLink?: string;
}

/** One notification that is to be made for one user. */
export interface Notice extends UserKey {
  subject: Subject;
  kind: Kind;
  /** A user gets at most one notification with this key for this instance. */
  key: string;
  /** The message is skipped once this user no longer holds the subject's task. With `seq`, only that offer counts. */
  heldBy?: { userId: string; seq?: number };
  /** Why nobody can be notified of the task. Such a notice only makes an entry in the log. */
  noRecipientReason?: 'nobody_to_tell' | 'too_many_candidates';
  /** Distinguishes the notice from the user's others of the same kind and event. It stays the same after a restore. */
  detail?: string;
  /** The notification with this key is worded again, and sent by the channels that its definition had not yet opened. */
  isRepair?: boolean;
  /** It announces a new card, which reaches the user's chat app by itself. */
  isForNewCard?: boolean;
}

/** Stored in a message's job instead of an address. */
export interface Addressee {
  userId: string;
  kind: Kind | 'digest';
  channel: Channel;
  offer?: { instanceId: string; taskId: string; userId: string; seq?: number } | null;
  /** The hash of the form data from which the message's text was made. */
  formHash?: string | null;
  /** The text comes from a tenant's template. */
  isReworded?: boolean;
}

/** The idempotency key of the job that sends a notification by a channel. With an id of `''`, the key's prefix. */
export function messageKey(channel: Channel, notificationId: number | ''): string {
  return `${channel}:${notificationId}`;
}
