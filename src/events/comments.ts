// The comment that is shown with an event.
import { oneLine } from '../base/text.ts';
import type { OpenedEvent } from './dispatched.ts';
import { resultOf } from './types.ts';

const COMMENT_LENGTH = 500;

interface WithRejection {
  rejectionComment: string | null;
}

function shortenComment(comment: unknown): string | null {
  return (typeof comment === 'string' && oneLine(comment, COMMENT_LENGTH)) || null;
}

export function ownComment({ type, value, event }: OpenedEvent): string | null {
  // In any other event, the task's comment may be about something earlier.
  const isOfTask = 'task' in event && (type === 'task.rejected' || type === 'task.transferred');
  return shortenComment(value.comment) ?? (isOfTask ? shortenComment(event.task.comment) : null);
}

/** For a rejected or returned instance: the comment of the task rejection that caused it. */
export function causingComment({ type, event }: OpenedEvent, { rejectionComment }: WithRejection): string | null {
  if (type !== 'instance.rejected' && type !== 'instance.returned') return null;
  // A list may keep the rejections of earlier rounds, which later decisions then follow.
  const lastDecided = event.instance?.tasks?.findLast(({ status }) => status === 'rejected' || status === 'approved');
  return rejectionComment ?? (lastDecided?.status === 'rejected' ? shortenComment(lastDecided.comment) : null);
}

/** Remembers the comment of a task's rejection until its round ends. */
export function withRejection<Copy extends WithRejection>(copy: Copy, event: OpenedEvent): Copy {
  const isRoundOver = resultOf(event) || event.type === 'instance.created';
  const rejectionComment =
    event.type === 'task.rejected' ? ownComment(event) : isRoundOver ? null : copy.rejectionComment;
  return rejectionComment === copy.rejectionComment ? copy : { ...copy, rejectionComment };
}
