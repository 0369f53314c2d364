// A user's card, as the API and the WebSocket show it.
import { z } from 'zod';
import { nameSchemas } from '../../api/components.ts';
import { shownHostId, shownTime } from '../../api/fields.ts';
import { ENDINGS } from '../../approvals/offers.ts';
import type { UserKey } from '../directory/user.ts';

export const cardView = z.object({
  id: z.int(),
  kind: z.enum(['approval', 'result']),
  instanceId: shownHostId,
  taskId: shownHostId.nullable(),
  title: z.string(),
  nodeName: z.string().nullable(),
  initiatorName: z.string().nullable(),
  fields: z.array(z.object({ name: z.string(), value: z.string() })),
  /** The labels of the fields that have changed since the card that this one replaces. */
  changedFields: z.array(z.string()),
  link: z.string().nullable(),
  /** `unconfirmed`: a decision was sent to the host, and whether it took effect is not known. */
  state: z.enum(['open', 'unconfirmed', 'closed']),
  /** `revised`: the title or the form has changed, and a new card has replaced it. */
  ending: z.enum([...ENDINGS, 'revised']).nullable(),
  /** Another user who claimed the task or decided it. */
  takenById: shownHostId.nullable(),
  takenByName: z.string().nullable(),
  /** Why the last decision from this card did not go through. */
  refusal: z.string().nullable(),
  /** Whether the card has Approve and Reject buttons. */
  actionable: z.boolean(),
  createdAt: shownTime,
  updatedAt: shownTime,
});
nameSchemas({ Card: cardView });
export type CardRow = Omit<z.input<typeof cardView>, 'actionable'> &
  UserKey & {
    eventSeq: number;
    offerSeq: number;
    formHash: string | null;
    inChat: boolean;
    sourceId: number;
    /** Null if that depends only on the host. */
    canAct: boolean | null;
  };

export interface CardOptions {
  appLink?: string;
  /** Whether the host can be asked to act on a task. */
  canAct: boolean;
}

export function showCard(card: CardRow, { canAct }: CardOptions): z.input<typeof cardView> {
  return { ...card, actionable: (card.canAct ?? canAct) && card.state === 'open' };
}
