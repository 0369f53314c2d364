import type { Subscription } from '../../types.ts';
import type { Query } from '../../url-state.ts';

export interface SubscriptionDialogProps {
  subscription: Subscription;
  onClose(): void;
}

/** What the list of deliveries shows. Without `subscriptionId`, it is of every subscription. */
export interface DeliveryScope {
  subscriptionId?: number;
  listFilters: Query;
}
