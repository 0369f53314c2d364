// The API's types, taken from the schemas that shape its replies.
import type { z } from 'zod';
import type { myPreferences } from '../../src/people/admin/preference-routes.ts';
import type { cardView } from '../../src/people/cards/card.ts';
import type { inboxItem } from '../../src/people/inbox/inbox.ts';

export type { Page } from '../../src/api/paging.ts';
export type Card = z.output<typeof cardView>;
export type InboxItem = z.output<typeof inboxItem>;
export type Preferences = z.output<typeof myPreferences>;
export type Choice = 'approve' | 'reject';
