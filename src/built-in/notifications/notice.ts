// Whom to tell of what, and how a message that waits in a job remembers that.
import type { UserKey } from '../../messages/user.ts';
import type { Subject } from '../facts.ts';
import type { Channel, Kind } from './kinds.ts';

export interface Notice extends UserKey {
  subject: Subject;
  kind: Kind;
  /** A user gets one notification with this key for this instance. */
  key: string;
  /** It is no longer worth sending once this user has lost the subject's task. Without `seq`, by any offer. */
  heldBy?: { userId: string; seq?: number };
  /** Set if the task is nobody's, so that the entry is only for the log. */
  untold?: 'nobody_to_tell' | 'too_many_candidates';
  /** Tells it from the same user's other notices of this kind and event, in a way that a restore does not change. */
  detail?: string;
}

export interface Addressee {
  userId: string;
  kind: Kind | 'digest';
  channel: Channel;
  offer?: { instanceId: string; taskId: string; userId: string; seq?: number } | null;
  /** Of the form data from which the message was worded. */
  formHash?: string | null;
  isReworded?: boolean;
}
